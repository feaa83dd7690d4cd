// Package sprites is the lifecycle of this installation's Sprites: their names,
// who owns them, and steps that can be interrupted and run again.
package sprites

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/transport/sprite"
)

const (
	// Label marks every Sprite that sow made. Labels that start with it and a hyphen are sow's too.
	Label = "sow"

	parallelLookups = 8
)

// Manager acts on Sprites for one installation of sow.
type Manager struct {
	Client       *sprite.Client
	dir          string
	installation string
}

// Open returns the manager whose state is under stateDir. The installation's id
// is SOW_INSTANCE_ID, or else one that is generated once and kept there.
func Open(client *sprite.Client, stateDir string) (*Manager, error) {
	m := &Manager{Client: client, dir: filepath.Join(stateDir, "sprites"), installation: strings.TrimSpace(os.Getenv("SOW_INSTANCE_ID"))}
	err := os.MkdirAll(m.dir, 0o700)
	if err == nil && m.installation == "" {
		m.installation, err = keptID(filepath.Join(stateDir, "instance-id"))
	}
	if err != nil {
		return nil, fault.From(err)
	}
	return m, nil
}

func keptID(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Of several first runs at once, one link wins and all read it.
		if err := publish(path, []byte(rand.Text()+"\n"), os.Link); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		data, err = os.ReadFile(path)
	}
	id := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if err == nil && id == "" {
		err = fault.New(fault.Failed, "bad_instance_id", path+" is empty",
			"put this installation's id back; or remove the file, after which the Sprites made so far are no longer sow's to destroy")
	}
	return id, err
}

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (m *Manager) installationLabel() string {
	return Label + "-install-" + digest("label", m.installation)[:24]
}

// Owned reports whether this installation made the Sprite, which takes both of its labels.
func (m *Manager) Owned(info sprite.Info) bool {
	return slices.Contains(info.Labels, Label) && slices.Contains(info.Labels, m.installationLabel())
}

// List returns the Sprites that this installation owns. It asks only the control plane.
func (m *Manager) List(ctx context.Context) ([]sprite.Info, error) {
	names, err := m.Client.List(ctx, "")
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	infos := make([]sprite.Info, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLookups)
	for i, name := range names {
		if sprite.ValidateName(name) != nil {
			continue // sow cannot have made it.
		}
		group.Go(func() (err error) {
			if infos[i], err = m.Client.Get(ctx, name); fault.Is(err, sprite.CodeNotFound) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(infos, func(info sprite.Info) bool { return !m.Owned(info) }), nil
}

// Lock waits until no other lifecycle step, in any process, holds the named
// Sprite. The lock is not reentrant, and ends with the process.
func (m *Manager) Lock(ctx context.Context, name string) (*Held, error) {
	return m.lock(ctx, name, nil)
}

// CodeBusy is the fault code of TryLock on a Sprite that is held.
const CodeBusy = "sprite_busy"

// TryLock is Lock without the waiting.
func (m *Manager) TryLock(name string) (*Held, error) {
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	held, err := m.lock(ctx, name, giveUp)
	if errors.Is(err, context.Canceled) {
		return nil, fault.Transient(CodeBusy, "another sow command is working on Sprite "+name,
			"wait for it to finish, then run the same command again")
	}
	return held, err
}

func (m *Manager) lock(ctx context.Context, name string, waiting func()) (*Held, error) {
	if err := sprite.ValidateName(name); err != nil {
		return nil, err
	}
	unlock, err := durable.Lock(ctx, filepath.Join(m.dir, name+".lock"), waiting)
	if err != nil {
		return nil, fault.From(err)
	}
	return &Held{Name: name, Unlock: unlock, manager: m, client: m.Client}, nil
}

// Dir returns a directory for local state about the named Sprite. It may not exist yet.
func (m *Manager) Dir(name string) string { return filepath.Join(m.dir, name) }
