// Package macdisk mounts, on Linux, a disk that treats accents and letter case as APFS does: it keeps
// a name as it was written, and finds it by any spelling.
package macdisk
