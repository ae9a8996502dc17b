// Package sketch summarizes streams in bounded memory. Every sketch merges in
// any order and has a versioned encoding. None is safe for concurrent use.
//
// [TopK] and [Multi] find the heaviest keys by filtered Space-Saving. Their
// bounds are deterministic: a key's true weight always lies within them,
// through any merges and trimming, as long as all weights sum to under 2^63.
// Keys are arbitrary bytes of under 1 GiB, compared in full.
//
// [Distinct] counts distinct keys, and [Latency] estimates quantiles.
package sketch
