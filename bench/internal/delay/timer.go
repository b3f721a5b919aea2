package delay

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// timer is a timer of the kernel's, which a goroutine waits for as it does for a socket. Go's own timers can be late by a
// millisecond, which is as long as the whole delay. A sleep in a system call would hold up the other connections.
type timer struct {
	fd   int
	file *os.File
}

func newTimer() (timer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return timer{}, err
	}
	return timer{fd, os.NewFile(uintptr(fd), "timer")}, nil
}

func (t timer) sleepUntil(due time.Time) error {
	left := time.Until(due)
	if left <= 0 {
		return nil
	}
	if err := unix.TimerfdSettime(t.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(left.Nanoseconds())}, nil); err != nil {
		return err
	}
	var expirations [8]byte
	_, err := t.file.Read(expirations[:])
	return err
}

// close does nothing to the zero timer.
func (t timer) close() { _ = t.file.Close() }
