package script

import (
	"io/fs"
	"os"
	"time"
)

// sources are the files that a warm interpreter has loaded, as they were then. A nil entry counts as changed.
type sources map[string]fs.FileInfo

// add notes files that were loaded at some time after since. If one was written after that too, it is not known which
// version was loaded.
func (s sources) add(since time.Time, files ...string) {
	for _, file := range files {
		if _, known := s[file]; known {
			continue
		}
		info, err := os.Stat(file)
		if err != nil {
			continue // a module may name a file that is none, such as one inside an archive
		}
		if written := info.ModTime(); written.After(since) && !written.After(time.Now()) {
			info = nil
		}
		s[file] = info
	}
}

func (s sources) changed() bool {
	for file, then := range s {
		now, err := os.Stat(file)
		if err != nil || then == nil || !os.SameFile(then, now) || then.Size() != now.Size() || !then.ModTime().Equal(now.ModTime()) {
			return true
		}
	}
	return false
}
