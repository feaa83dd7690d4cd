package durable

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/test/check"
)

var format = Format{Name: "test", Version: 1}

var must = check.Must

func flipped(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 0x02
	return data
}

func TestTheBytesOfAFile(t *testing.T) {
	const want = "sow test\n\x01\xfe" + "\x02\x00\x00\x00" + "\xfe\xc2\x45\x2a" + "\xc2\xd9\x9d\xf5" + "hi"
	if got := format.Pack([]byte("hi")); string(got) != want {
		t.Errorf("%+q", got)
	}
}

func TestWriteIsPrivateAndLeavesOneFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "dir")
	path := filepath.Join(dir, "file")
	must(t, format.Write(path, []byte("a first and longer one")))
	must(t, os.WriteFile(path+".new", []byte("what a kill left, longer than what follows it"), 0o600))
	must(t, format.Write(path, []byte("second")))
	if got, err := format.Read(path); string(got) != "second" {
		t.Errorf("read %q, %v", got, err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the directory has %v", entries)
	}
	for path, want := range map[string]os.FileMode{dir: 0o700, path: 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestAnyDamageIsNoticedAndNoneReadsAsANewerVersion(t *testing.T) {
	data := format.Pack([]byte("record"))
	for at := range data {
		for _, damaged := range [][]byte{data[:at], flipped(data, at), append(data[:at:at], make([]byte, 100)...)} {
			if _, err := format.Unpack(damaged); !errors.Is(err, ErrDamaged) {
				t.Errorf("%q: %v", damaged, err)
			}
		}
	}
}

func TestAViewShowsAWholeRecordOnly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	record := bytes.Repeat([]byte("several pages "), 1000)
	data := format.Pack(record)
	for name, content := range map[string][]byte{"whole": data, "empty": nil, "cut": data[:4096], "flipped": flipped(data, 9000)} {
		must(t, os.WriteFile(path, content, 0o600))
		var seen []byte
		err := format.View(path, func(view []byte) error {
			seen = bytes.Clone(view)
			return nil
		})
		if name == "whole" && (err != nil || !bytes.Equal(seen, record)) || name != "whole" && (err == nil || seen != nil) {
			t.Errorf("%s: saw %d bytes, %v", name, len(seen), err)
		}
	}
}

func TestANewerVersionIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, Format{Name: format.Name, Version: 2}.Write(path, nil))
	_, fileErr := format.Read(path)
	_, logErr := (&Log{Format: format, Path: path, Salvage: true}).Read()
	if !fault.Is(fileErr, "format_too_new") || !fault.Is(logErr, "format_too_new") {
		t.Error(fileErr, logErr)
	}
}

var records = []string{"first", "", "third"}

// logBytes returns a log of records, and where each ends.
func logBytes(t testing.TB) (data []byte, ends []int) {
	log := Log{Format: format, Path: filepath.Join(t.TempDir(), "log")}
	for _, record := range records {
		must(t, log.Append([]byte(record), false))
		ends = append(ends, int(log.End))
	}
	data, err := os.ReadFile(log.Path)
	must(t, err)
	return data, ends
}

func readAll(log *Log) (texts []string, err error) {
	records, err := log.Read()
	for _, record := range records {
		texts = append(texts, string(record))
	}
	return texts, err
}

// readAndGoOn returns what a log with the given bytes holds, and checks that it takes another record.
func readAndGoOn(t *testing.T, path string, data []byte, salvage bool) []string {
	t.Helper()
	must(t, os.WriteFile(path, data, 0o600))
	log := Log{Format: format, Path: path, Salvage: salvage}
	got, err := readAll(&log)
	if fault.Is(err, "format_too_new") {
		return nil
	}
	must(t, errors.Join(err, log.Append([]byte("next"), false)))
	if all, err := readAll(&Log{Format: format, Path: path, Salvage: salvage}); !slices.Equal(all, append(got, "next")) {
		t.Errorf("%q, and after an append %q, %v", got, all, err)
	}
	return got
}

func TestALogKeepsWhatDamageSpares(t *testing.T) {
	data, ends := logBytes(t)
	path := filepath.Join(t.TempDir(), "log")
	for at := range data {
		hit, _ := slices.BinarySearch(ends, at+1)
		spared := slices.Delete(slices.Clone(records), hit, hit+1)
		if at < len(format.header()) {
			spared = records
		}
		for name, c := range map[string]struct{ got, want []string }{
			"cut":              {readAndGoOn(t, path, data[:at], false), records[:hit]},
			"cut, salvaged":    {readAndGoOn(t, path, data[:at], true), records[:hit]},
			"flipped":          {readAndGoOn(t, path, flipped(data, at), false), records[:hit]},
			"flipped, salvage": {readAndGoOn(t, path, flipped(data, at), true), spared},
		} {
			if !slices.Equal(c.got, c.want) {
				t.Errorf("%s at %d: %q, want %q", name, at, c.got, c.want)
			}
		}
	}
}

func TestAReaderFollowsALog(t *testing.T) {
	writer := Log{Format: format, Path: filepath.Join(t.TempDir(), "log")}
	reader := writer
	for _, record := range records {
		must(t, writer.Append([]byte(record), true))
		if got, err := readAll(&reader); !slices.Equal(got, []string{record}) {
			t.Errorf("%q, %v, want %q", got, err, record)
		}
	}
	must(t, writer.Clear())
	if _, err := reader.Read(); !errors.Is(err, ErrShort) {
		t.Errorf("after Clear: %v", err)
	}
}

func TestALockHasOneHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "lock")
	unlock, err := Lock(t.Context(), path, func() { t.Error("waited for a free lock") })
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := Lock(ctx, path, cancel); !errors.Is(err, context.Canceled) {
		t.Fatalf("a second holder: %v", err)
	}
	unlock, err = Lock(t.Context(), path, unlock)
	must(t, err)
	unlock()
}

func FuzzLog(f *testing.F) {
	data, _ := logBytes(f)
	f.Add(data, false)
	f.Add(flipped(data, len(data)/2), true)
	f.Add(append(format.header(), bytes.Repeat([]byte{0xff}, 30)...), true)
	path := filepath.Join(f.TempDir(), "log")
	f.Fuzz(func(t *testing.T, data []byte, salvage bool) {
		for _, record := range readAndGoOn(t, path, data, salvage) {
			if !bytes.Contains(data, append(frame([]byte(record)), record...)) {
				t.Errorf("made up the record %q", record)
			}
		}
	})
}
