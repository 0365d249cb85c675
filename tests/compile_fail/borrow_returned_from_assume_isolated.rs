use onstage::Actor;

fn main() {
    let _ = Actor::new(0).assume_isolated(|count| count);
}
