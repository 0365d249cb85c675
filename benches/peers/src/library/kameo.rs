//! kameo, on tokio.

use kameo::actor::{ActorRef, Spawn};
use kameo::error::Infallible;
use kameo::message::{Context, Message};
use kameo::{Actor, mailbox};

use super::tokio::OnTokio;
use super::{Address, Behaviour, Library};

pub struct Kameo;

impl OnTokio for Kameo {}

impl Library for Kameo {
    type Address<B: Behaviour> = ActorRef<Host<B>>;

    fn start<B: Behaviour>(behaviour: B) -> Self::Address<B> {
        Host::spawn_with_mailbox(behaviour, mailbox::unbounded())
    }
}

pub struct Host<B>(B);

impl<B: Behaviour> Actor for Host<B> {
    type Args = B;
    type Error = Infallible;

    async fn on_start(behaviour: B, _: ActorRef<Self>) -> Result<Self, Infallible> {
        Ok(Self(behaviour))
    }
}

impl<B: Behaviour> Message<B::Message> for Host<B> {
    type Reply = u64;

    async fn handle(&mut self, message: B::Message, _: &mut Context<Self, u64>) -> u64 {
        self.0.reply_to(message)
    }
}

impl<B: Behaviour> Address<B> for ActorRef<Host<B>> {
    fn send(&self, message: B::Message) {
        self.tell(message).try_send().unwrap();
    }

    async fn call(&self, message: B::Message) -> u64 {
        self.ask(message).send().await.unwrap()
    }
}
