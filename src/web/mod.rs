//! What the page in `bindings/web` asks of the library, as JSON. `bindings/web/src/types.ts` has the shapes.
//! It is no public API: the page is always built together with it.

mod answer;
mod catalog;
mod chosen;
mod exports;
