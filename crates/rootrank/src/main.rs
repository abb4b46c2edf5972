use std::{env, process::ExitCode};

/// A large job is millions of small allocations. This makes them cheaper, and puts them on huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    rootrank_cli::run(env::args_os()).into()
}
