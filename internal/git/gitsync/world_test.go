package gitsync

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/manifest"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_EDITOR": "true", "GIT_TEST_FSYNC": "0",
		"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": "protocol.file.allow", "GIT_CONFIG_VALUE_0": "always",
		"GIT_CONFIG_KEY_1": "init.defaultBranch", "GIT_CONFIG_VALUE_1": "main",
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// shellHelpers defines `init DIR`, `commit FILE TEXT`, and a `sow exec` that runs its command in the remote.
const shellHelpers = `
init() { git init -q "$@" && git -C "$1" config user.name Local && git -C "$1" config user.email local@example.com; }
commit() { mkdir -p "$(dirname "$1")" && echo "$2" > "$1" && git add -f -- "$1" && git commit -qm "$1: $2" -- "$1"; }
sow() { shift 3 && (cd "$REMOTE" && "$@"); }
`

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n%v\nwant:\n%v", what, got, want)
	}
}

func joinPaths(changes []Committed) string {
	var paths []string
	for _, c := range changes {
		paths = append(paths, c.Path)
	}
	return strings.Join(paths, ",")
}

// world is a link, with a three-way copy of whole files for an engine.
type world struct {
	*testing.T
	name, local, remote    string
	memory                 Memory
	baseline               map[string]string
	excluded, held, secret set
	undo                   Undo
	// messages and bytes count both directions; implied holds the files that came from the remote's objects.
	messages, bytes int
	implied         set
}

func newWorld(t *testing.T, script string) *world {
	t.Helper()
	t.Parallel()
	return serialWorld(t, script)
}

func serialWorld(t *testing.T, script string) *world {
	t.Helper()
	testenv.Need(t, "git")
	dir := t.TempDir()
	w := (&world{T: t, local: filepath.Join(dir, "lo: cal")}).link("box")
	must(t, os.Mkdir(w.local, 0o777))
	w.here(script)
	return w
}

const project = "init . && commit a 1 && commit b 1 && commit dir/c 1"

func seeded(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, project)
	w.push()
	return w
}

// link returns another link on the same workspace.
func (w *world) link(name string) *world {
	return &world{T: w.T, name: name, local: w.local, remote: w.TempDir(), baseline: map[string]string{}, excluded: set{}, held: set{}, secret: set{}, implied: set{}}
}

func (w *world) sh(dir, script string) string {
	w.Helper()
	cmd := exec.Command("sh", "-ec", shellHelpers+script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "REMOTE="+w.remote)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return strings.TrimRight(string(out), "\n")
}

func (w *world) here(script string) string  { w.Helper(); return w.sh(w.local, script) }
func (w *world) there(script string) string { w.Helper(); return w.sh(w.remote, script) }

func (w *world) same(script string) {
	w.Helper()
	equal(w, script+" on the remote", w.there(script), w.here(script))
}

// inStep requires both sides to read the same to git, and to be sound.
func (w *world) inStep() {
	w.Helper()
	w.same("git status --porcelain=v2 --branch -uall | grep -v branch.ab && git fsck --no-dangling >&2")
}

type pipe struct {
	in  <-chan []byte
	out chan<- []byte
	// seen is called with each message.
	seen func([]byte)
}

func (p pipe) Send(body []byte) error {
	p.seen(body)
	p.out <- body
	return nil
}

func (pipe) Distant() bool { return true }

func (p pipe) Recv() ([]byte, error) {
	body, ok := <-p.in
	if !ok {
		return nil, io.EOF
	}
	p.seen(body)
	return body, nil
}

// dial returns a Link with fresh States and a Memory that has been through storage.
func (w *world) dial() *Link {
	return w.dialAgent(func(ch Channel, first []byte) error { return Serve(w.Context(), ch, w.remote, first) })
}

func (w *world) dialAgent(serve func(Channel, []byte) error) *Link {
	up, down, done := make(chan []byte), make(chan []byte), make(chan struct{})
	go func() {
		defer close(done)
		defer close(down)
		for first := range up {
			if err := serve(pipe{up, down, func([]byte) {}}, first); err != nil {
				w.Error(err)
				return
			}
		}
	}()
	w.Cleanup(func() { close(up); <-done })
	stored := codec.Append(nil, &w.memory)
	w.memory, w.messages, w.bytes = Memory{}, 0, 0
	must(w, codec.Decode(stored, &w.memory))
	l := &Link{
		Root: w.local, Name: w.name, ScratchDir: w.TempDir(), Memory: &w.memory, Local: ReadState(w.Context(), w.local),
		Selected: func(path string) bool { return !w.excluded[path] },
		Secret:   func(path string) bool { return w.secret[path] },
		Channel:  pipe{down, up, func(body []byte) { w.messages++; w.bytes += len(body) }},
	}
	remote := ReadState(w.Context(), w.remote)
	must(w, codec.Decode(codec.Append(nil, &remote), &l.Remote))
	return l
}

// files maps each selected path to its kind and content.
func (w *world) files(root string) map[string]string {
	files := map[string]string{}
	must(w, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, root+"/")
		switch {
		case err != nil:
			return err
		case d.Name() == ".git" && d.IsDir():
			return fs.SkipDir
		case d.IsDir() || d.Name() == ".git" || w.excluded[name]:
			return nil
		case d.Type() == fs.ModeSymlink:
			target, err := os.Readlink(path)
			files[name] = "l" + target
			return err
		}
		info, statErr := d.Info()
		data, err := os.ReadFile(path)
		files[name] = info.Mode().String()[3:4] + string(data)
		return errors.Join(statErr, err)
	}))
	return files
}

func (w *world) write(root, name, file string) {
	path := filepath.Join(root, name)
	_ = os.Remove(path)
	if file == "" {
		_ = os.Remove(filepath.Dir(path))
		return
	}
	must(w, os.MkdirAll(filepath.Dir(path), 0o777))
	if file[0] == 'l' {
		must(w, os.Symlink(file[1:], path))
	} else {
		must(w, os.WriteFile(path, []byte(file[1:]), map[byte]fs.FileMode{'-': 0o644, 'x': 0o755}[file[0]]))
	}
}

func entryOf(file string) manifest.Entry {
	switch {
	case file == "":
		return manifest.Entry{}
	case file[0] == 'l':
		return manifest.Entry{Kind: manifest.Symlink, Target: file[1:]}
	}
	return manifest.Entry{Kind: manifest.File, Size: int64(len(file) - 1), Hash: manifest.Sum([]byte(file[1:])), Exec: file[0] == 'x'}
}

// copyFiles follows g, and returns the test for applied paths.
func (w *world) copyFiles(from, to string, g *Guidance, held set, arrive func(path, file string)) func(string) bool {
	w.Helper()
	source, target, failed := w.files(from), w.files(to), set{}
	var removals, writes []string
	for _, path := range setOf(slices.Concat(slices.Collect(maps.Keys(source)), slices.Collect(maps.Keys(target)), slices.Collect(maps.Keys(w.baseline)))).sorted() {
		mine := target[path] != w.baseline[path] && !g.Replaceable(path, entryOf(target[path]))
		switch {
		case source[path] == target[path]:
			w.baseline[path] = source[path]
		case g.Switching && mine:
			w.Fatalf("a switch would lose %s", path)
		case !g.Switching && source[path] == w.baseline[path]:
		case g.Leave(path) || g.Joined(path, entryOf(source[path])) || held[path] || mine:
			failed[path] = true
		case source[path] == "":
			removals = append(removals, path)
		default:
			writes = append(writes, path)
		}
	}
	for _, path := range slices.Concat(removals, writes) {
		arrive(path, source[path])
		w.write(to, path, source[path])
		w.baseline[path] = source[path]
	}
	return func(path string) bool { return !failed[path] && !w.excluded[path] }
}

func (w *world) sendFiles(p *Push) func(string) bool {
	w.Helper()
	// A reply shows that the packs before it are stored.
	if len(p.legs) > 0 {
		must(w, p.link.ask(header{verb: verbInspect}, &inspection{}, &report{}))
	}
	blobs := OpenBlobs(w.Context(), w.remote)
	defer blobs.Close()
	return w.copyFiles(w.local, w.remote, &p.Guidance, nil, func(path, file string) {
		if !p.Implied(path) {
			return
		}
		var data []byte
		blobs.Offer([]manifest.Change{{Path: path, New: manifest.Entry{Size: int64(len(file) - 1)}}}, func(_ int, content io.Reader) {
			data, _ = io.ReadAll(content)
		})
		equal(w, "implied content of "+path, string(data), file[1:])
		w.implied[path] = true
	})
}

func (w *world) pushWith(options PushOptions) *Push {
	w.Helper()
	p, err := w.dial().Push(w.Context(), options)
	must(w, err)
	must(w, p.Finish(w.sendFiles(p)))
	return p
}

func (w *world) pullWith(options PullOptions) *Pull {
	w.Helper()
	p, err := w.dial().Pull(w.Context(), options)
	must(w, err)
	if p.Blocked != nil {
		return p
	}
	undo, err := p.Prepare(w.copyFiles(w.remote, w.local, &p.Guidance, w.held, func(string, string) {}))
	must(w, err)
	must(w, codec.Decode(codec.Append(nil, &undo), &w.undo))
	must(w, p.Finish())
	return p
}

// push requires exactly the given notes, and pull none.
func (w *world) push(codes ...string) *Push {
	w.Helper()
	p := w.pushWith(PushOptions{})
	w.noted(p.Notes, codes...)
	return p
}

func (w *world) pull() *Pull {
	w.Helper()
	p := w.pullWith(PullOptions{})
	w.noted(p.Notes)
	return p
}

func (w *world) noted(notes Notes, codes ...string) {
	w.Helper()
	if !slices.EqualFunc(notes, codes, func(n Note, code string) bool { return n.Code == code }) {
		w.Fatalf("notes %+v, want %v", notes, codes)
	}
}

// fails requires an error with the given code, and returns its next step.
func (w *world) fails(err error, code string) string {
	w.Helper()
	if !fault.Is(err, code) {
		w.Fatalf("error %v, want %s", err, code)
	}
	return fault.From(err).Next
}

func (w *world) pushRefused(options PushOptions, code string) {
	w.Helper()
	_, err := w.dial().Push(w.Context(), options)
	w.fails(err, code)
	equal(w, "class", fault.From(err).Class, fault.Refused)
}

// printed returns the git commands in a next step.
func (w *world) printed(next string) []string {
	w.Helper()
	var commands []string
	for _, match := range regexp.MustCompile("`((?:sow exec --no-push -- )?git [^`]*)`").FindAllStringSubmatch(next, -1) {
		commands = append(commands, match[1])
	}
	if len(commands) == 0 {
		w.Fatalf("no git command in %q", next)
	}
	return commands
}

func (w *world) idle() {
	w.Helper()
	equal(w, "verdict", w.dial().Check(), Verdict{})
}
