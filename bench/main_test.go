//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sow/sow/bench/meter"
	"github.com/sow/sow/bench/report"
	"github.com/sow/sow/internal/test/sshd"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == meter.ShellName {
		main()
	}
	m.Run()
}

// bench runs the command and returns its results.
func bench(t *testing.T, args ...string) (report.Results, error) {
	t.Helper()
	reason := missing([]string{"ssh", "rsync", "zstd"})
	if _, err := sshd.Find(); err != nil {
		reason = err.Error()
	}
	if reason != "" && os.Getenv("CI") == "true" {
		t.Fatal(reason)
	} else if reason != "" {
		t.Skip(reason)
	}
	path := filepath.Join(t.TempDir(), "results.json")
	_, raceErr := run("bench", append([]string{"-cache", t.TempDir(), "-json", path}, args...))
	results, err := report.Load(path)
	if err != nil {
		t.Fatal(err, raceErr)
	}
	return results, raceErr
}

func TestPeersRaceOnACopyOfTheUsersDirectory(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "it's a file")
	if err := os.WriteFile(file, []byte("text\n"), 0o640); err != nil {
		t.Fatal(err)
	}
	results, err := bench(t, "-dir", dir, "-rows", "dir-seed-wan|dir-edit", "-tools", "rsync,tar+zstd", "-runs", "2")
	if err != nil || len(results.Rows) != 2 {
		t.Fatalf("%+v, %v", results, err)
	}
	for _, row := range results.Rows {
		for _, entry := range row.Entries {
			for _, metric := range []report.Metric{report.Time, report.BytesUp, report.BytesDown, report.LocalMemory, report.RemoteMemory} {
				if value, _ := entry.Median(metric); value <= 0 || len(entry.Runs) != 2 {
					t.Errorf("%s, %s: no %s in %v", row.Name, entry.Name, metric, entry.Runs)
				}
			}
		}
	}
	if text, _ := os.ReadFile(file); string(text) != "text\n" {
		t.Errorf("the user's file now holds %q", text)
	}
}

func TestAToolThatLeavesAWrongTreeGetsNoTime(t *testing.T) {
	idler := filepath.Join(t.TempDir(), "sow")
	if err := os.WriteFile(idler, []byte("#!/bin/sh\nmkdir \"$REMOTE\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	results, err := bench(t, "-rows", "small-seed", "-tools", "sow", "-sow", idler)
	entry := results.Rows[0].Entries[0]
	if _, timed := entry.Median(report.Time); err == nil || timed || !strings.Contains(entry.Failure, `"part0" is missing`) {
		t.Errorf("%+v, %v", entry, err)
	}
}

func TestBadFlagsAreUsageErrors(t *testing.T) {
	for _, args := range [][]string{
		{"-rows", "no-such-row"}, {"-tools", "scp"}, {"-runs", "0"}, {"-merge"}, {"-merge", "main.go"},
		{"-dir", "main.go"}, {"-dir", "/"}, {"-sow", "no-such-program"},
	} {
		if code, err := run("bench", args); code != 2 || err == nil {
			t.Errorf("%q: exit %d, %v", args, code, err)
		}
	}
}

func TestTheLineThatTheMonitorRowChangesExists(t *testing.T) {
	if source, err := os.ReadFile("../" + descriptorsFile); err != nil || !strings.Contains(string(source), descriptorsOnMacOS) {
		t.Errorf("%s lacks %s (%v)", descriptorsFile, descriptorsOnMacOS, err)
	}
}
