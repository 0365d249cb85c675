//! ractor, on tokio.

use std::marker::PhantomData;
use std::sync::Arc;

use ractor::{Actor, ActorProcessingErr, ActorRef, ActorRuntime, RpcReplyPort};

use super::tokio::OnTokio;
use super::{Address, Behaviour, Library};

pub struct Ractor;

impl OnTokio for Ractor {}

impl Library for Ractor {
    type Address<B: Behaviour> = Arc<StopOnDrop<B>>;

    fn start<B: Behaviour>(behaviour: B) -> Self::Address<B> {
        let (actor, _starting) = ActorRuntime::spawn_instant(None, Host(PhantomData), behaviour).unwrap();
        Arc::new(StopOnDrop(actor))
    }
}

type Mail<B> = (<B as Behaviour>::Message, Option<RpcReplyPort<u64>>);

struct Host<B>(PhantomData<fn(B)>);

impl<B: Behaviour> Actor for Host<B> {
    type Msg = Mail<B>;
    type State = B;
    type Arguments = B;

    async fn pre_start(&self, _: ActorRef<Mail<B>>, behaviour: B) -> Result<B, ActorProcessingErr> {
        Ok(behaviour)
    }

    async fn handle(&self, _: ActorRef<Mail<B>>, mail: Mail<B>, behaviour: &mut B) -> Result<(), ActorProcessingErr> {
        behaviour.handle(mail.0);
        if let Some(caller) = mail.1 {
            caller.send(behaviour.answer())?;
        }
        Ok(())
    }
}

/// A ractor actor outlives its handles unless it is told to stop.
pub struct StopOnDrop<B: Behaviour>(ActorRef<Mail<B>>);

impl<B: Behaviour> Drop for StopOnDrop<B> {
    fn drop(&mut self) {
        self.0.drain().unwrap();
    }
}

impl<B: Behaviour> Address<B> for Arc<StopOnDrop<B>> {
    fn send(&self, message: B::Message) {
        self.0.cast((message, None)).unwrap();
    }

    async fn call(&self, message: B::Message) -> u64 {
        self.0.call(|caller| (message, Some(caller)), None).await.unwrap().unwrap()
    }
}
