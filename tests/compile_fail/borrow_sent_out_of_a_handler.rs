use onstage::Actor;

fn main() {
    let (smuggler, _receiver) = std::sync::mpsc::channel();
    let _ = Actor::new(0).send(move |count| smuggler.send(count).unwrap());
}
