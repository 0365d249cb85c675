//! Programs that must not compile. After a change in rustc's wording, refresh the expected output with
//! `TRYBUILD=overwrite cargo test --test compile_fail`, and check that each still fails for its own reason.

#[test]
#[rustversion::attr(not(stable(1.95)), ignore = "the expected errors are in the words of Rust 1.95")]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
