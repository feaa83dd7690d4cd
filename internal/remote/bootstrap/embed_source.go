//go:build !release

package bootstrap

// embedded is empty: only a release build carries agents.
var embedded map[string][]byte
