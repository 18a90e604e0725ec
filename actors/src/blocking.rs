//! Work that would hold up the other calls of its thread.

use std::any::Any;

use tokio::task::JoinHandle;

use crate::ToolError;

type Output = Box<dyn Any + Send>;

/// Runs `work` on a thread that may block. A panic in it is an internal error.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, ToolError> {
    let output = spawn(Box::new(|| Box::new(work()))).await.map_err(ToolError::internal)?;
    Ok(*output.downcast().expect("it is what `work` returned"))
}

/// Not generic, or tokio's task would be compiled again for each tool.
fn spawn(work: Box<dyn FnOnce() -> Output + Send>) -> JoinHandle<Output> {
    tokio::task::spawn_blocking(work)
}
