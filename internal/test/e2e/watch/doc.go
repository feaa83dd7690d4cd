// Package watch tests `sow watch` with the built command, on Linux.
//
// The soak runs for a few seconds by default. For the long run:
//
//	SOW_SOAK=10m go test -timeout 20m -run Soak -v ./internal/test/e2e/watch
package watch
