package gitcmd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// ciphertextMarks are how the blobs of git-crypt, transcrypt and OpenSSL, age, OpenPGP, strongbox and Ansible Vault start.
var ciphertextMarks = []string{
	"\x00GITCRYPT\x00", "U2FsdGVk", "Salted__", "age-encryption.org/", "-----BEGIN AGE ENCRYPTED FILE-----",
	"-----BEGIN PGP MESSAGE-----", "# STRONGBOX ENCRYPTED RESOURCE", "$ANSIBLE_VAULT;",
}

// IsCiphertext reports whether the start of a file is that of a known tool's ciphertext.
func IsCiphertext(start string) bool {
	// sops encrypts each value, and leaves the keys as they are.
	return strings.Contains(start, "ENC[AES256_GCM,") || startsWithAny(start, ciphertextMarks)
}

func startsWithAny(content string, marks []string) bool {
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(content, mark) })
}

var (
	// openFormats are how gzip, zstd, xz, bzip2, zip and UTF-16 start, which anyone can read.
	openFormats = []string{"\x1f\x8b", "\x28\xb5\x2f\xfd", "\xfd7zXZ", "BZh", "PK\x03\x04", "\xff\xfe", "\xfe\xff"}
	// encoded matches base64 or hex, and digest the bare hash that some filters store in place of a large file.
	encoded = regexp.MustCompile(`^[\w+/=-]{16}[\w+/=\r\n-]*$`)
	digest  = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})\s*$`)
)

// scrambled reports content that is neither plain text nor in an open format.
func scrambled(content string) bool {
	if startsWithAny(content, openFormats) {
		return false
	}
	return !isText(content) || encoded.MatchString(content) && !digest.MatchString(content)
}

func isText(content string) bool {
	return utf8.ValidString(content) && !strings.Contains(content, "\x00")
}

// hides reports whether a blob is the encrypted form of a working file.
func hides(blob, working string) bool {
	if IsCiphertext(working) {
		return false
	}
	// A token may look encoded itself, so only new line ends are ruled out.
	changed := strings.ReplaceAll(working, "\r\n", "\n") != blob
	return IsCiphertext(blob) || changed && isText(working) && scrambled(blob)
}

var scramblers memo[[]string]

// Scrambling returns those of the filters that are seen to encrypt: one of the first
// small files under each is readable here, and its blob in the index is not. It runs no filter.
func (r Repo) Scrambling(ctx context.Context, filters []string) ([]string, error) {
	return scramblers.get(r.Top+"\x00"+strings.Join(filters, "\x00"), func() (found, sources []string, err error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		sources = []string{r.indexFile(), r.Top + "/.gitattributes", r.CommonDir + "/info/attributes"}
		filtered, err := r.filtered(ctx)
		if err != nil {
			return nil, nil, err
		}
		objects := r.Objects(ctx)
		for _, filter := range filters {
			encrypts, err := r.hidesAny(objects, filtered[filter])
			if err != nil {
				return nil, nil, err
			}
			if encrypts {
				found = append(found, filter)
			}
		}
		return found, sources, nil
	})
}

// filtered returns the tracked paths by the value of their filter attribute.
func (r Repo) filtered(ctx context.Context) (map[string][]string, error) {
	tracked, err := r.Tracked(ctx)
	if err != nil {
		return nil, err
	}
	filters, err := r.Attributes(ctx, tracked, "filter")
	paths := map[string][]string{}
	for i, filter := range filters {
		paths[filter] = append(paths[filter], tracked[i])
	}
	return paths, err
}

func (r Repo) hidesAny(objects *Objects, paths []string) (bool, error) {
	const samples, maxSize = 16, 1 << 20
	for i, sampled := 0, 0; i < len(paths) && sampled < samples; i++ {
		file := filepath.Join(r.Top, paths[i])
		if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxSize {
			continue
		}
		working, err := os.ReadFile(file)
		if err != nil {
			continue
		}
		var blob strings.Builder
		if _, err := objects.Copy(&blob, ":0:"+paths[i]); err != nil && !errors.Is(err, ErrNoObject) {
			return false, err
		}
		if hides(blob.String(), string(working)) {
			return true, nil
		}
		sampled++
	}
	return false, nil
}
