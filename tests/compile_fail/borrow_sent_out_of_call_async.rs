use onstage::Actor;

fn main() {
    let (smuggler, _receiver) = std::sync::mpsc::channel();
    let _ = Actor::new(0).call_async(async move |count: &mut i32| smuggler.send(count).unwrap());
}
