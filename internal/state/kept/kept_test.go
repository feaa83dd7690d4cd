package kept

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/manifest"
)

var must = check.Must

func fileOf(content string) manifest.Entry {
	return manifest.Entry{Kind: manifest.File, Size: int64(len(content)), Hash: manifest.Sum([]byte(content))}
}

// displace moves a file that holds content into the store, and returns its key and a descriptor that was open for writing.
func displace(t *testing.T, s Store, path, content string, origin Origin) (Key, *os.File) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	_, err = file.WriteString(content)
	must(t, err)
	info, err := rootfs.File(file.Fd()).Stat()
	must(t, err)
	keeper, err := s.Keeper(1, Policy{Origin: func(string) (Origin, bool) { return origin, true }})
	must(t, err)
	defer keeper.Close()
	name := keeper.Admit(manifest.Change{Path: path, Old: fileOf(content), New: fileOf("next")}, info)
	must(t, keeper.Flush())
	must(t, os.Rename(file.Name(), filepath.Join(s.Dir, name)))
	return Key{Operation: 1, Path: path, Hash: fileOf(content).Hash}, file
}

func unique(t *testing.T, s Store, want int) []Version {
	t.Helper()
	versions, err := s.Check()
	if must(t, err); len(versions) != want {
		t.Fatalf("%d unique versions, want %d: %+v", len(versions), want, versions)
	}
	return versions
}

func exists(s Store, k Key) bool {
	_, err := os.Stat(s.File(k))
	return err == nil
}

func TestALateWriteIsReportedAndStaysUntilItIsSaved(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux says who has a file open")
	}
	s := Store{Dir: t.TempDir()}
	key, writer := displace(t, s, "log", "old", OnHost)
	unique(t, s, 0)
	must(t, s.Remove(func(int64, string) bool { return true }))
	s.Evict(0, time.Now())()

	_, err := writer.WriteString(" late")
	must(t, err)
	late := unique(t, s, 1)
	if v := late[0]; !v.Late || !v.Open || v.Content != fileOf("old late").Hash {
		t.Errorf("%+v", v)
	}
	must(t, s.Saved(late))

	// The next writes are reported once the file is closed, and not one by one.
	_, err = writer.WriteString(" later")
	must(t, err)
	unique(t, s, 0)
	must(t, writer.Close())
	last := unique(t, s, 1)
	must(t, s.Saved(late))
	unique(t, s, 1)
	must(t, s.Saved(last))
	if unique(t, s, 0); exists(s, key) {
		t.Error("an unwanted file stays after it was closed and saved")
	}
}

func TestASwapThatWasNotMadeIsNoLateWrite(t *testing.T) {
	s := Store{Dir: t.TempDir()}
	key, writer := displace(t, s, "file", "old", Unique)
	must(t, writer.Close())
	must(t, os.WriteFile(s.File(key), []byte("next"), 0o600))
	unique(t, s, 0)
}

func TestEvictionOrder(t *testing.T) {
	now := time.Now()
	file := func(name string, size int64, days int, origin Origin) candidate {
		return candidate{name: name, size: size, displaced: now.AddDate(0, 0, -days), origin: origin}
	}
	files := []candidate{
		file("sent new", 10, 1, Sent), file("sent old", 10, 9, Sent), file("host new", 10, 0, OnHost), file("host old", 10, 2, OnHost),
		file("unique", 10, 40, Unique), file("expired", 1, 31, Sent), file("huge", 500, 0, Sent),
	}
	for limit, want := range map[int64][]string{
		1000: {"expired"},
		50:   {"expired", "huge"},
		40:   {"expired", "huge", "host old"},
		20:   {"expired", "huge", "host old", "host new", "sent old"},
		10:   {"expired", "huge", "host old", "host new", "sent old", "sent new"},
	} {
		if got, _ := evictions(slices.Clone(files), limit, now); !slices.Equal(got, want) {
			t.Errorf("within %d, it evicts %q, want %q", limit, got, want)
		}
	}
}

func TestEvictFollowsTheIndexAndTheClock(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere a fresh file counts as open")
	}
	s := Store{Dir: t.TempDir()}
	var keys []Key
	for _, origin := range []Origin{Unique, Sent, OnHost} {
		key, writer := displace(t, s, string(rune('a'+origin)), "old", origin)
		must(t, writer.Close())
		keys = append(keys, key)
	}
	left := func(want ...bool) {
		t.Helper()
		if got := []bool{exists(s, keys[0]), exists(s, keys[1]), exists(s, keys[2])}; !slices.Equal(got, want) {
			t.Fatalf("left %v, want %v", got, want)
		}
	}
	only, later := unique(t, s, 1), time.Now().Add(Retention+time.Hour)
	s.Evict(MaxBytes, time.Now())()
	left(true, true, true)
	s.Evict(3*diskUse(3)-1, time.Now())()
	left(true, true, false)
	s.Evict(MaxBytes, later)()
	left(true, false, false)
	for _, c := range []struct {
		limit int64
		now   time.Time
		want  int
	}{{MaxBytes, time.Now(), 0}, {diskUse(3), time.Now(), 1}, {MaxBytes, later, 1}} {
		if got := Overdue(slices.Clone(only), c.limit, c.now); len(got) != c.want {
			t.Errorf("%+v: %d are overdue", c, len(got))
		}
	}
}
