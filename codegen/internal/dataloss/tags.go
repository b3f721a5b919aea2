package dataloss

import (
	"fmt"
	"go/types"
	"regexp"
	"slices"

	"github.com/sagagen/saga/codegen/internal/jsonform"
	"github.com/sagagen/saga/internal/shape"
)

// sagaKey finds the key saga in a struct tag that reflect cannot parse, such as one with no quotes around the value.
var sagaKey = regexp.MustCompile(`(^|[\s",;])saga\s*:`)

// sagaTags examines what the tags of a struct say about its earlier versions. Each JSON name can have only one
// meaning: it is a field's today, or it was one field's, or it was dropped.
func (w *walk) sagaTags(t types.Type, object jsonform.Object, at place) {
	meanings := map[string]string{}
	for _, f := range object.Stored {
		meanings[f.Name] = "the JSON name of " + f.Selector()
	}
	for i, f := range object.Declaring() {
		refuse := func(format string, args ...any) {
			w.refuse(at.through(f.Path...), t, "has a mistake in the tag of "+f.Selector()+": "+fmt.Sprintf(format, args...))
		}
		text, found := f.Tag.Lookup("saga")
		if !found {
			if sagaKey.MatchString(string(f.Tag)) {
				refuse(`it cannot be parsed; write saga:"was=Name", with a space between it and other keys`)
			}
			continue
		}
		declared, err := shape.ParseTag(text)
		if err != nil {
			refuse("%v", err)
			continue
		}
		if isStored := i < len(object.Stored); !isStored && len(declared.Was) > 0 {
			refuse("was=%s is on a field that has no JSON name; move it to the field that takes the value, or write dropped=%[1]s", declared.Was[0])
			continue
		}
		for _, name := range slices.Concat(declared.Was, declared.Dropped) {
			if meaning, taken := meanings[name]; taken {
				refuse("%s is also %s, so a stored value could be read in two ways; give the name one meaning", name, meaning)
			}
			meanings[name] = "named in the tag of " + f.Selector()
		}
	}
}
