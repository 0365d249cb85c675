//! `ActorRef`: one message type in front of a hidden state.

use crate::prelude::*;

fn append(text: &mut String, letter: char) -> String {
    text.push(letter);
    text.clone()
}

on_every_executor!(an_address_delivers_every_kind_of_message_in_order);
fn an_address_delivers_every_kind_of_message_in_order(stage: &Stage) {
    let actor = stage.actor(String::new());
    let address = actor.to_ref(append);
    address.send('a').unwrap();
    address.send_lazy('b').unwrap();
    actor.send(|text| text.push('c')).unwrap();
    address.clone().send_tail('d').unwrap();
    assert_eq!(wait(address.call('e')), "abcde");
    assert_eq!(address.id(), actor.id());
}

#[test]
fn addresses_of_different_states_have_one_type() {
    with_pool(1, |_| {
        let count = Actor::new(41).to_ref(|count, _: char| (*count + 1).to_string());
        let addresses: [ActorRef<char, String>; 2] = [Actor::new(String::new()).to_ref(append), count];
        assert_eq!(on_another_thread(|| addresses.each_ref().map(|address| wait(address.call('x')))), ["x", "42"]);
    });
}

#[test]
fn an_address_finds_a_state_of_any_alignment() {
    #[repr(align(1024))]
    struct Aligned(u8);

    with_pool(1, |_| {
        let address = Actor::new(Aligned(7)).to_ref(|state, ()| (state.0, std::ptr::from_mut(state).addr() % 1024));
        assert_eq!(wait(address.call(())), (7, 0));
    });
}

#[test]
fn an_address_hands_off_like_its_actor() {
    with_quota(1, messages(10), |stage| {
        let log = Log::new();
        let [lazy, tail] = [(); 2].map(|()| Actor::new(log.clone()).to_ref(|log, kind| log.push(kind)));
        in_a_handler(move || lazy.send_lazy(SendKind::Lazy).unwrap());
        log.wait_for(1);
        in_a_handler(move || tail.send_tail(SendKind::Tail).unwrap());
        log.wait_for(2);
        assert_eq!(stage.handoffs(), (1, 1));
    });
}

#[test]
fn an_address_is_refused_like_its_actor() {
    with_pool(1, |_| {
        let actor = Actor::builder().capacity(1).start(String::new());
        let (address, _all_the_room) = (actor.to_ref(append), actor.try_reserve().unwrap());
        assert_eq!(kind_of(address.send('a')), ErrorKind::Full);
        actor.kill();
        assert_eq!(kind_of(address.send('a')), ErrorKind::Stopped);
        assert_eq!(failure(address.call('a')).kind(), ErrorKind::Stopped);
    });
}
