use onstage::Actor;

fn main() {
    let actor = Actor::new(String::new());
    let _ = actor.call_blocking(|text| text.as_str());
}
