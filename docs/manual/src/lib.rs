//! The declarations that the manual quotes, and the pages whose code runs against them.

pub mod topologies;

pub mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}

#[cfg(doctest)]
mod pages {
    #[doc = include_str!("../../../docs/http.md")]
    struct Http;

    #[doc = include_str!("../../../docs/middleware.md")]
    struct Middleware;

    #[doc = include_str!("../../../docs/providers.md")]
    struct Providers;

    #[doc = include_str!("../../../docs/serving.md")]
    struct Serving;

    #[doc = include_str!("../../../docs/topologies.md")]
    struct Topologies;
}
