/// A call makes hundreds of small allocations, some freed on another thread, where the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    mcp_task_server::cli::main();
}
