"""The kinds of `kaniop.rs/v1beta1`. Their CRDs and examples are generated from these classes."""
