package gitcmd

import (
	"os"
	"sync"
	"time"
)

const (
	// settleTime is the coarsest timestamp of a common disk. A younger file
	// could change again and look the same.
	settleTime = 2 * time.Second
	maxAnswers = 512
)

// memo keeps git's answers for as long as the files behind them are unchanged,
// so that a long-running watch does not start git for every edit.
type memo[T any] struct {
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
	kept, ok := m.answers[key]
	m.mu.Unlock()
	if ok && kept.current() {
		return kept.value, nil
	}
	settled := time.Now().Add(-settleTime)
	value, files, err := ask()
	if err != nil {
		return value, err
	}
	fresh := answer[T]{value: value, sources: make(map[string]os.FileInfo, len(files))}
	for _, file := range files {
		info, _ := os.Stat(file)
		if info != nil && info.Mode().IsRegular() && info.ModTime().After(settled) {
			return value, nil
		}
		fresh.sources[file] = info
	}
	m.mu.Lock()
	defer m.mu.Unlock()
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
