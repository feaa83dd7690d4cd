package gitcmd

import (
	"os"
	"sync"
	"time"

	"github.com/sow/sow/internal/fs/rootfs"
)

const maxAnswers = 512

// memo keeps git's answers for as long as the files behind them are unchanged,
// so that a command asks once, and a long-running watch not for every edit.
type memo[T any] struct {
	// mu is held while asking, so that those who ask at once share an answer.
	mu      sync.Mutex
	answers map[string]answer[T]
}

type answer[T any] struct {
	value T
	// sources holds nil for a file that was absent.
	sources map[string]os.FileInfo
}

// get returns the answer kept for key, or asks. ask also names the files that its answer depends on.
func (m *memo[T]) get(key string, ask func() (T, []string, error)) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if kept, ok := m.answers[key]; ok && kept.current() {
		return kept.value, nil
	}
	asked := time.Now()
	value, files, err := ask()
	if err != nil {
		return value, err
	}
	fresh := answer[T]{value: value, sources: make(map[string]os.FileInfo, len(files))}
	for _, file := range files {
		info, _ := os.Stat(file)
		// A file this young could change again and look the same.
		if info != nil && info.Mode().IsRegular() && !rootfs.Aged(info.ModTime().UnixNano(), asked) {
			return value, nil
		}
		fresh.sources[file] = info
	}
	if m.answers == nil || len(m.answers) >= maxAnswers {
		m.answers = map[string]answer[T]{}
	}
	m.answers[key] = fresh
	return value, nil
}

func (a answer[T]) current() bool {
	for file, then := range a.sources {
		now, _ := os.Stat(file)
		if then == nil && now == nil {
			continue
		}
		if !os.SameFile(then, now) || then.Size() != now.Size() || !then.ModTime().Equal(now.ModTime()) {
			return false
		}
	}
	return true
}
