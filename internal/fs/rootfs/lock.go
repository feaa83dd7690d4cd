package rootfs

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// TryLock takes an exclusive lock on file, which a process that dies gives up. It returns the
// function that releases the lock and closes the file, or nil if another holds the lock.
func TryLock(file *os.File) (release func(), err error) {
	fd, socket := int(file.Fd()), NoFile
	_, err = retry(func() (int, error) { return 0, unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) })
	if Refused(err) {
		socket, err = lockBySocket(fd)
	}
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EADDRINUSE) {
		return nil, nil
	} else if err != nil {
		return nil, pathError("lock", file.Name(), err)
	}
	return sync.OnceFunc(func() {
		// A child that is being started shares the descriptor for a moment, so closing is not enough.
		_ = unix.Flock(fd, unix.LOCK_UN)
		if socket != NoFile {
			socket.Discard()
		}
		_ = file.Close()
	}), nil
}

// lockBySocket stands in where a filesystem has no locks. It binds a name in
// Linux's abstract namespace, which excludes the other processes of this machine.
func lockBySocket(fd int) (File, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return NoFile, err
	}
	return bindAbstract(fmt.Sprintf("sow-lock-%d-%d", st.Dev, st.Ino))
}
