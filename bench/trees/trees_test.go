package trees

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func sh(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
}

func sample(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	sh(t, dir, `umask 022; mkdir -p a/b empty .git; echo one >a/b/f; echo x >.git/HEAD; ln -s a/b/f link
head -c 600000 /dev/zero >big; : >tool; chmod 755 tool`)
	return dir
}

func TestCompareFindsEachChangeToACopy(t *testing.T) {
	src := sample(t)
	for _, test := range []struct {
		script string
		rules  Rules
		want   []string
	}{
		{script: "rm -r .git; mkdir .sow a/.git; touch big"},
		{script: "echo two >a/b/f", want: []string{"a/b/f"}},
		{script: "head -c 599999 /dev/zero >big; printf x >>big", want: []string{"big"}},
		{script: "echo >>big", want: []string{"big"}},
		{script: "ln -sf a/b/g link", want: []string{"link"}},
		{script: "rm link; cp a/b/f link", want: []string{"link"}},
		{script: "rmdir empty; touch a/new", want: []string{"a/new", "empty"}},
		{script: "chmod 700 a tool; rm a/b/f", want: []string{"a", "a/b/f", "tool"}},
		{script: "chmod 600 big tool", rules: Rules{ExecutableOnly: true}, want: []string{"tool"}},
		{script: "rm -r a", rules: Rules{LeftOut: map[string]bool{"a": true, "big": true}}, want: []string{"big"}},
	} {
		dst := filepath.Join(t.TempDir(), "copy")
		if err := Copy(src, dst); err != nil {
			t.Fatal(err)
		}
		sh(t, dst, test.script)
		differences, err := test.rules.Compare(src, dst)
		var got []string
		for _, d := range differences {
			got = append(got, d.Path)
		}
		if err != nil || !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, %v; want %v", test.script, differences, err, test.want)
		}
		if err := test.rules.Check(src, dst); (err == nil) != (test.want == nil) {
			t.Errorf("%s: Check returned %v", test.script, err)
		}
	}
}

func TestAMissingTreeIsNotEqual(t *testing.T) {
	if err := (Rules{}).Check(sample(t), filepath.Join(t.TempDir(), "none")); err == nil {
		t.Error("no error")
	}
}

func TestRemoveDoesNotFollowLinks(t *testing.T) {
	kept, doomed := sample(t), sample(t)
	sh(t, doomed, "ln -s '"+kept+"' a/out")
	if err := Remove(doomed); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Lstat(doomed); err == nil {
		t.Error("the tree is still there")
	}
	if files, err := Files(kept); err != nil || !slices.Equal(files, []string{"a/b/f", "big", "tool"}) {
		t.Errorf("left %v, %v", files, err)
	}
}
