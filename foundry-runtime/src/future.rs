use std::pin::Pin;

/// What the methods of the seams return. Write one as `Box::pin(async move { … })`.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
