package shape

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// Discarded is the place of a stored parameter that no present one takes.
const Discarded = -1

// Params is a step's parameters, with what its directive says about their earlier versions.
type Params struct {
	Names   []string // "" for a parameter that has none
	Dropped []string // former parameters, whose stored values are discarded
	Moved   []string // parameters that take the stored value of their name, wherever it is
	// OfAnotherStep says that the values were stored for another step, so a new name is no sign of a renaming.
	OfAnotherStep bool
	// DroppedByWriter is the Dropped of the build that stored the values. A reader that still has one of those is older.
	DroppedByWriter []string
	// SameType reports whether two of the present parameters have one type.
	SameType func(i, j int) bool
}

// Place returns, for each stored parameter, the index of the present one that takes its value, or Discarded. isZero
// reports whether a stored parameter has its zero value.
//
// Parameters go by position, so that one can be renamed. A name that turns up at another position must be declared,
// because its value may have moved with it, or two names may have been exchanged to correct them.
func (p Params) Place(stored []string, isZero func(i int) bool) (places []int, err error) {
	if len(p.Dropped)+len(p.Moved) > 0 && len(stored) > 0 && !slices.ContainsFunc(stored, isNamed) {
		return nil, fmt.Errorf("the parameters were stored without their names, so dropped= and moved= cannot apply; " +
			"restore the former parameters until such instances have ended")
	}
	pl := placement{Params: p, stored: stored, places: make([]int, len(stored))}
	for i := range stored {
		if pl.places[i], err = pl.placeUnlessMoved(i, isZero); err != nil {
			return nil, err
		}
	}
	for i, name := range stored {
		place := pl.places[i]
		stayed := place == i || place == pl.closedUp(i)
		if place != Discarded && !stayed && !slices.Contains(p.Moved, name) {
			return nil, fmt.Errorf("the parameter %s has moved from place %d to place %d; if its value moves with it, add moved=%[1]s to the step's directive",
				name, i+1, place+1)
		}
		if rival := pl.rivalFor(i); rival != "" {
			return nil, fmt.Errorf("it is not clear whether %s or %s takes the place of %s; give that one its former name", p.Names[place], rival, name)
		}
	}
	return pl.places, nil
}

func isNamed(name string) bool { return name != "" }

// placement is one call of Place.
type placement struct {
	Params
	stored []string
	places []int
}

// placeUnlessMoved finds a stored parameter's place, and leaves it to the caller to object if that is a move.
func (p *placement) placeUnlessMoved(i int, isZero func(int) bool) (int, error) {
	name := p.stored[i]
	if slices.Contains(p.Dropped, name) {
		return Discarded, nil
	}
	if isNamed(name) && slices.Contains(p.Names, name) {
		return slices.Index(p.Names, name), nil
	}

	if isNamed(name) && p.OfAnotherStep && slices.ContainsFunc(p.Names, isNamed) {
		return 0, fmt.Errorf("the handler now undoes only other steps, which have no parameter %s; make it this step's rollback again", name)
	}

	// It was renamed if a parameter with a new name stands where it stood, with or without the dropped ones before it.
	successors := slices.Compact([]int{p.closedUp(i), i})
	successors = slices.DeleteFunc(successors, func(place int) bool { return !p.isNew(place) || slices.Contains(p.places[:i], place) })
	switch {
	case len(successors) == 1:
		return successors[0], nil
	case len(successors) > 1:
		return 0, fmt.Errorf("it is not clear which parameter takes the place of %s; give that one its former name", p.label(i))
	case isZero(i) && p.beginsStored():
		return Discarded, nil // a newer build has appended it, and has not used it
	case isNamed(name):
		return 0, fmt.Errorf("no parameter takes the stored parameter %s; restore it, or add dropped=%[1]s to the step's directive, "+
			"or run the newer build that has it", name)
	}
	return 0, fmt.Errorf("no parameter takes the stored parameter %s; restore it", p.label(i))
}

// rivalFor returns, for a stored parameter that seems to have been renamed, another new parameter that could as well be its
// successor.
func (p *placement) rivalFor(i int) string {
	place := p.places[i]
	if place == Discarded || !isNamed(p.stored[i]) || !isNamed(p.Names[place]) || p.Names[place] == p.stored[i] {
		return ""
	}
	for other, name := range p.Names {
		if p.isNew(other) && !slices.Contains(p.places, other) && p.SameType(place, other) {
			return name
		}
	}
	return ""
}

// closedUp returns the position that a stored parameter has once the dropped ones are taken out.
func (p *placement) closedUp(i int) int {
	place := i
	for _, name := range p.stored[:i] {
		if slices.Contains(p.Dropped, name) {
			place--
		}
	}
	return place
}

// isNew reports whether there is a present parameter at the place, whose name the writer did not know.
func (p *placement) isNew(place int) bool {
	if place >= len(p.Names) {
		return false
	}
	name := p.Names[place]
	return !isNamed(name) || !slices.Contains(p.stored, name) && !slices.Contains(p.DroppedByWriter, name)
}

// beginsStored reports whether the present parameters are the first of the stored ones, under the same names.
func (p *placement) beginsStored() bool {
	kept := slices.DeleteFunc(slices.Clone(p.stored), func(name string) bool { return slices.Contains(p.Dropped, name) })
	return len(p.Names) <= len(kept) && slices.Equal(p.Names, kept[:len(p.Names)])
}

func (p *placement) label(i int) string {
	return cmp.Or(p.stored[i], "number "+strconv.Itoa(i+1))
}
