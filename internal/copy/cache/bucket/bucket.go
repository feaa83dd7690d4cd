// Package bucket is the host's side of the cache: an S3-compatible store, of which it alone has
// the credentials. The agent does not link it.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/semaphore"

	"github.com/sow/sow/internal/copy/cache"
	"github.com/sow/sow/internal/state/durable"
)

const (
	// layout is the directory below the prefix that holds this version's objects.
	layout = "sow1"
	// urlLife is how long a ticket is good for.
	urlLife = 15 * time.Minute
	// touchAfter is the age at which an object that is used gets a new time, by which a prune goes.
	touchAfter = 24 * time.Hour
	// rememberFor is how long an object that was seen is taken to be there still.
	rememberFor = time.Minute
	// slowestUpload is in bytes a second, for each of several.
	slowestUpload = 16 << 10

	maxLookups = 32
	maxUploads = 4
)

// Buckets opens each cache once, so that the links of a workspace upload an object once. Its zero value is ready.
type Buckets struct{ open sync.Map }

// Open returns the cache that a setting names. It reads no file and sends nothing. Uploads are made in scratchDir.
func (all *Buckets) Open(setting, scratchDir string) (*Bucket, error) {
	address, err := ParseAddress(setting)
	if err != nil {
		return nil, err
	}
	b, _ := all.open.LoadOrStore(address, &Bucket{
		Address: address, scratchDir: scratchDir, uploads: semaphore.NewWeighted(maxUploads),
		client: sync.OnceValues(func() (client, error) { return newClient(address) }),
	})
	return b.(*Bucket), nil
}

// Bucket is one cache. It is safe for concurrent use.
type Bucket struct {
	Address    Address
	scratchDir string
	client     func() (client, error)
	uploads    *semaphore.Weighted
	// objects has a *sighting for each name.
	objects sync.Map
}

// sighting is what is known of an object. Only the one who holds its turn asks the store about it.
type sighting struct {
	turn *semaphore.Weighted
	at   time.Time
	size int64
	// repaired is when it was last uploaded in place of a damaged one.
	repaired time.Time
}

func (b *Bucket) dir() string { return path.Join(b.Address.Prefix, layout) + "/" }

func (b *Bucket) key(name string) *string { return new(b.dir() + name) }

// holding is how an object stands with the cache.
type holding struct {
	// present means that the cache has it, and uploaded that this call put it there.
	present, uploaded bool
	size              int64
}

// Errors that leave the objects which the cache has usable.
type (
	// uploadError is the store's refusal of an object.
	uploadError struct{ error }
	// sourceError is a failure to make one, as when a file changes meanwhile.
	sourceError struct{ error }
)

func (e uploadError) Unwrap() error { return e.error }
func (e sourceError) Unwrap() error { return e.error }

// ensure looks for an object, and uploads it if it is missing and mayUpload says so when its turn comes.
func (b *Bucket) ensure(ctx context.Context, o cache.Object, mayUpload func() bool) (h holding, err error) {
	seen, err := b.takeTurn(ctx, o.Name)
	if err != nil {
		return h, err
	}
	defer seen.turn.Release(1)
	if time.Since(seen.at) < rememberFor {
		return holding{present: true, size: seen.size}, nil
	}
	c, err := b.client()
	if err != nil {
		return h, err
	}
	found, err := b.lookUp(ctx, c, o.Name)
	switch {
	case err != nil:
		return h, err
	case found != nil:
		h = holding{present: true, size: aws.ToInt64(found.ContentLength)}
		if time.Since(aws.ToTime(found.LastModified)) > touchAfter && mayUpload() {
			b.touch(ctx, c, o.Name)
		}
	default:
		h, err = b.upload(ctx, c, o, mayUpload)
	}
	if h.present {
		seen.at, seen.size = time.Now(), h.size
	}
	return h, err
}

// repair uploads an object that the cache has, once for all the remotes that found it damaged together.
func (b *Bucket) repair(ctx context.Context, o cache.Object, mayUpload func() bool) (h holding, err error) {
	seen, err := b.takeTurn(ctx, o.Name)
	if err != nil {
		return h, err
	}
	defer seen.turn.Release(1)
	if time.Since(seen.repaired) < rememberFor {
		return holding{present: true, size: seen.size}, nil
	}
	c, err := b.client()
	if err != nil {
		return h, err
	}
	if h, err = b.upload(ctx, c, o, mayUpload); h.uploaded {
		seen.repaired, seen.size = time.Now(), h.size
	}
	return h, err
}

func (b *Bucket) takeTurn(ctx context.Context, name string) (*sighting, error) {
	entry, _ := b.objects.LoadOrStore(name, &sighting{turn: semaphore.NewWeighted(1)})
	seen := entry.(*sighting)
	return seen, seen.turn.Acquire(ctx, 1)
}

// lookUp returns nil for a missing object. To a user who may not list the bucket, S3 says "forbidden" of those.
func (b *Bucket) lookUp(ctx context.Context, c client, name string) (*s3.HeadObjectOutput, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	found, err := c.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.Address.Bucket, Key: b.key(name)})
	if code := status(err); code == http.StatusNotFound || code == http.StatusForbidden {
		return nil, nil
	}
	return found, err
}

// touch copies an object onto itself, within the store. If that fails, the object is only pruned sooner.
func (b *Bucket) touch(ctx context.Context, c client, name string) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	source := url.URL{Path: b.Address.Bucket + "/" + *b.key(name)}
	_, _ = c.CopyObject(ctx, &s3.CopyObjectInput{
		Bucket: &b.Address.Bucket, Key: b.key(name), CopySource: new(source.EscapedPath()),
		MetadataDirective: types.MetadataDirectiveReplace, Metadata: map[string]string{"used": time.Now().UTC().Format(time.DateOnly)},
	})
}

// upload makes all of an object before it sends any, so that nothing which failed its checks leaves this machine.
func (b *Bucket) upload(ctx context.Context, c client, o cache.Object, mayUpload func() bool) (h holding, err error) {
	if err := b.uploads.Acquire(ctx, 1); err != nil {
		return h, err
	}
	defer b.uploads.Release(1)
	if !mayUpload() {
		return h, nil
	}
	draft, err := b.scratch()
	if err != nil {
		return h, sourceError{err}
	}
	defer func() { _ = draft.Close() }()
	if err := o.Write(ctx, draft); err != nil {
		return h, sourceError{err}
	}
	size, err := draft.Seek(0, io.SeekCurrent)
	if err != nil {
		return h, sourceError{err}
	}
	ctx, cancel := context.WithTimeout(ctx, 2*patience+time.Duration(size/slowestUpload)*time.Second)
	defer cancel()
	_, err = c.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.Address.Bucket, Key: b.key(o.Name), Body: io.NewSectionReader(draft, 0, size), ContentLength: &size,
	})
	if err != nil {
		return h, uploadError{err}
	}
	return holding{present: true, uploaded: true, size: size}, nil
}

// scratch returns a file that has no name, so that a killed run leaves none.
func (b *Bucket) scratch() (*os.File, error) {
	if err := durable.MkdirAll(b.scratchDir); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(b.scratchDir, "upload")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// sign returns a URL that allows one thing: to read the object.
func (b *Bucket) sign(ctx context.Context, name string) (string, error) {
	c, err := b.client()
	if err != nil {
		return "", err
	}
	get := &s3.GetObjectInput{Bucket: &b.Address.Bucket, Key: b.key(name)}
	request, err := c.signer.PresignGetObject(ctx, get, s3.WithPresignExpires(urlLife))
	if err != nil {
		return "", fmt.Errorf("sign a URL: %w", err)
	}
	return request.URL, nil
}

// forget has the next use of an object ask the store about it.
func (b *Bucket) forget(name string) { b.objects.Delete(name) }

func (b *Bucket) remove(ctx context.Context, c client, name string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := c.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.Address.Bucket, Key: b.key(name)})
	return err
}
