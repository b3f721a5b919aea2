package wakeup

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type directory func() ([][]byte, error)

func (d directory) WorkerInfos(context.Context) ([][]byte, error) { return d() }

// listen returns what a worker that listens says about itself, and a channel that is told of its wake-ups.
func listen(t *testing.T) (info []byte, woken <-chan struct{}) {
	wakes := make(chan struct{}, 100)
	l, err := Listen("127.0.0.1:0", func() { wakes <- struct{}{} })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return fmt.Appendf(nil, `{"wake_up_address":%q}`, l.Address()), wakes
}

func TestEveryWorkerThatListensIsWoken(t *testing.T) {
	first, firstWoken := listen(t)
	second, secondWoken := listen(t)
	infos := [][]byte{nil, first, []byte(`{"host":"does not listen"}`), []byte("damaged"), second}
	NewSender(directory(func() ([][]byte, error) { return infos, nil }))()
	<-firstWoken
	<-secondWoken
}

func TestSenderKeepsItsAddressesWhileTheStoreFails(t *testing.T) {
	info, woken := listen(t)
	reads := 0
	s := &sender{directory: directory(func() ([][]byte, error) {
		if reads++; reads > 1 {
			return nil, errors.New("the database is down")
		}
		return [][]byte{info}, nil
	})}
	for range 3 {
		s.readAt = time.Time{}
		s.wakeAll()
		<-woken
	}
}

func TestListenerGoesOnAfterOtherDatagrams(t *testing.T) {
	woken := make(chan struct{}, 100)
	l, err := Listen("127.0.0.1:0", func() { woken <- struct{}{} })
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	conn, err := net.Dial("udp", l.Address())
	for _, text := range []string{"", strings.Repeat("x", 5000), datagram} {
		if err == nil {
			_, err = conn.Write([]byte(text))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	<-woken
	if err := conn.Close(); err != nil {
		t.Error(err)
	}
}

func TestRequestsShareCallsAndTheLastIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls, last atomic.Int64
		began := time.Now()
		p := &pacer{do: func() {
			calls.Add(1)
			last.Store(int64(time.Since(began)))
		}}
		for range 1000 {
			p.request()
			time.Sleep(101 * time.Microsecond)
		}
		time.Sleep(time.Second)
		if calls.Load() != 27 || time.Duration(last.Load()) != 26*minGap {
			t.Errorf("requests over 101 ms made %d calls, the last after %v", calls.Load(), time.Duration(last.Load()))
		}
	})
}

func TestSenderReadsTheAddressesOnceInFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64
		wakeAll := NewSender(directory(func() ([][]byte, error) {
			reads.Add(1)
			return nil, nil
		}))
		for range 12 {
			wakeAll()
			time.Sleep(time.Second)
		}
		time.Sleep(time.Minute)
		if reads.Load() != 3 {
			t.Errorf("%d reads in 12 busy seconds and an idle minute", reads.Load())
		}
	})
}
