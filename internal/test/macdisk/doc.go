// Package macdisk mounts, on Linux, a disk that treats accents as APFS does: it keeps
// a name as it was written, and finds it by either spelling.
package macdisk
