/// A call makes hundreds of small allocations, some freed on another thread, where the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// With the default of a second, a large import's peak holds a quarter more; with none, bulk loads slow down.
const MILLISECONDS_TO_KEEP_FREED_MEMORY: std::ffi::c_long = 10;

fn main() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, MILLISECONDS_TO_KEEP_FREED_MEMORY);
    mcp_task_server::cli::main();
}
