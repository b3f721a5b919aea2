package emit

import "github.com/dave/jennifer/jen"

// sentinels tells the runtime of the package's sentinel errors. It does so in an init function, which runs once every
// package-level variable has its value.
func (e *emitter) sentinels() {
	var names []jen.Code
	for _, s := range e.pkg.Source.Sentinels {
		names = append(names, e.names.qualify(s.Package, s.Name))
	}
	if len(names) == 0 {
		return
	}
	e.declare(comment(
		"An error that has an Is method is stored with those of these sentinels that it matches.",
	).Func().Id("init").Params().Block(e.gen("Sentinels").Add(lines("(", ")", names...))))
}
