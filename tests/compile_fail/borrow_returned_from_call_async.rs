use onstage::Actor;

fn main() {
    let actor = Actor::new(String::new());
    let _ = actor.call_async(async |text: &mut String| text.as_str());
}
