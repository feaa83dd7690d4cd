//go:build !release

package install

// embedded is empty: only a release build carries agents.
var embedded map[string]Packed
