package rest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// freshFor is how long a file from the web is used before it is fetched again.
	freshFor = 5 * time.Minute
	// restFor is how long a server is left alone after it has failed to give a newer copy.
	restFor = 30 * time.Second
	// fetchTimeout bounds a fetch, and refreshPatience the wait for one when there is an older copy to use.
	fetchTimeout    = time.Minute
	refreshPatience = 2 * time.Second
)

type readFunc func(context.Context, *url.URL) ([]byte, error)

// file is one version of a document, or of a file that a document refers to.
type file struct {
	tree       object
	operations sync.Map // purpose → *Operation
}

// cache keeps the last good copy of each file. A local one is read once, unless it turns out to have a mistake.
type cache struct {
	reads singleflight.Group

	mu   sync.Mutex
	kept map[string]keptFile
}

type keptFile struct {
	*file
	due time.Time // when to read it again; zero for never
}

// get returns the older copy of a file if a newer cannot be read in time, or does not pass the check.
//
// The read goes on after ctx has ended, so that a document which takes longer than an attempt can wait is there for the next.
func (c *cache) get(ctx context.Context, at *url.URL, read readFunc, check func(object) error) (*file, error) {
	old := c.lookUp(at)
	if old.file != nil && (old.due.IsZero() || time.Now().Before(old.due)) {
		return old.file, nil
	}
	if old.file != nil && at.Host != "" {
		c.keep(at, keptFile{old.file, time.Now().Add(restFor)}) // other attempts use it meanwhile, and do not wait
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, refreshPatience)
		defer cancel()
	}
	var result singleflight.Result
	select {
	case result = <-c.reads.DoChan(at.String(), func() (any, error) { return c.refresh(context.WithoutCancel(ctx), at, read, check) }):
	case <-ctx.Done():
		result.Err = &fetchError{errors.New("its server has not answered yet")}
	}
	switch {
	case result.Err == nil:
		return result.Val.(*file), nil
	case old.file != nil && at.Host != "":
		return old.file, nil
	}
	return nil, result.Err
}

func (c *cache) refresh(ctx context.Context, at *url.URL, read readFunc, check func(object) error) (_ *file, err error) {
	defer func() { // it has a goroutine of its own, where a panic in a parser or a transport would end the process
		if p := recover(); p != nil {
			err = fmt.Errorf("reading it panicked: %v", p)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	data, err := read(ctx, at)
	if err != nil {
		return nil, err
	}
	tree, err := decode(at, data)
	if err == nil {
		err = check(tree)
	}
	if err != nil {
		return nil, err
	}
	fresh := keptFile{file: &file{tree: tree}}
	if at.Host != "" {
		fresh.due = time.Now().Add(freshFor)
	}
	c.keep(at, fresh)
	return fresh.file, nil
}

func (c *cache) lookUp(at *url.URL) keptFile {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.kept[at.String()]
}

func (c *cache) keep(at *url.URL, f keptFile) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kept == nil {
		c.kept = map[string]keptFile{}
	}
	c.kept[at.String()] = f
}

// expire has the files read again when they are next needed.
func (c *cache) expire(locations []*url.URL) {
	for _, at := range locations {
		if old := c.lookUp(at); old.file != nil {
			c.keep(at, keptFile{old.file, time.Now()})
		}
	}
}
