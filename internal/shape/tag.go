package shape

import (
	"fmt"
	"slices"
	"strings"
)

// Declared is what a field's saga tag says about the earlier versions of its struct.
type Declared struct {
	Was     []string // the JSON names under which this field used to be stored
	Dropped []string // the JSON names of fields that the struct has given up
}

// ParseTag reads the value of a saga tag, such as "was=Amount,Cents dropped=Coupon".
func ParseTag(tag string) (Declared, error) {
	var d Declared
	// A space after a comma or around an equals sign does not begin a new option.
	tidy := strings.NewReplacer(" = ", "=", " =", "=", "= ", "=", " , ", ",", " ,", ",", ", ", ",")
	for option := range strings.FieldsSeq(tidy.Replace(strings.Join(strings.Fields(tag), " "))) {
		key, value, _ := strings.Cut(option, "=")
		names := strings.Split(value, ",")
		switch {
		case key != "was" && key != "dropped":
			return Declared{}, fmt.Errorf("the saga tag has the unknown option %q; want was=Name or dropped=Name", key)
		case slices.Contains(names, ""):
			return Declared{}, fmt.Errorf("the saga tag's option %s lacks a name; write %[1]s=Name or %[1]s=Name,Other", key)
		case strings.Contains(value, "="):
			return Declared{}, fmt.Errorf("the saga tag has %q; separate options with a space, and names with a comma", option)
		case key == "was":
			d.Was = append(d.Was, names...)
		default:
			d.Dropped = append(d.Dropped, names...)
		}
	}
	return d, nil
}

// declare adds what a struct's tags say to its shape. A name may have only one meaning, or a stored value that has it
// could be read in two ways.
func (s *Shape) declare(tags []fieldTag) error {
	declared := map[string]bool{}
	for _, tag := range tags {
		d, err := ParseTag(tag.text)
		if err != nil {
			return err
		}
		if len(d.Was) > 0 && tag.field == "" {
			return fmt.Errorf("was=%s is on a field that is not stored; move it to the field that takes the value", d.Was[0])
		}
		for _, name := range slices.Concat(d.Was, d.Dropped) {
			if _, present := s.Fields[name]; present || declared[name] {
				return fmt.Errorf("a saga tag gives the name %s a second meaning; a name that was given up cannot be used again", name)
			}
			declared[name] = true
		}
		for _, name := range d.Was {
			if s.Was == nil {
				s.Was = map[string]string{}
			}
			s.Was[name] = tag.field
		}
		s.Dropped = append(s.Dropped, d.Dropped...)
	}
	return nil
}
