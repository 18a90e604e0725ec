fn main() {
    mcp_task_server::cli::main();
}
