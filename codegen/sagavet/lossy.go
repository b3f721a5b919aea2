package sagavet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/dataloss"
	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// A lossChecker finds the stored values of one package that may not come back as they went in.
type lossChecker struct {
	*checker
	finder   *dataloss.Finder
	causes   map[types.Object]bool // the fields and types that have been reported
	followed map[variableFlow]bool
}

// checkLosses reports payloads, and values that are given to the runtime to store, that may lose data.
func (c *checker) checkLosses() {
	l := &lossChecker{
		checker:  c,
		finder:   &dataloss.Finder{Package: c.pass.Pkg},
		causes:   map[types.Object]bool{},
		followed: map[variableFlow]bool{},
	}
	l.checkPayloadTypes()
	l.checkReturnedValues()
	for cur := range c.root.Preorder((*ast.CallExpr)(nil)) {
		l.checkCall(cur.Node().(*ast.CallExpr))
	}
}

// checkPayloadTypes examines the types that the generator has accepted.
func (l *lossChecker) checkPayloadTypes() {
	for _, event := range l.decls.Events {
		if obj := l.info.Defs[event.Spec.Name]; obj != nil {
			l.checkPayload(obj.Pos(), "event "+obj.Name(), obj.Type())
		}
		if reply := l.replyType(event); reply != nil {
			l.checkPayload(event.Spec.Name.Pos(), "the reply to "+event.Spec.Name.Name, reply)
		}
	}
	for _, service := range l.decls.Services {
		for _, step := range service.Steps {
			l.checkSignature("step "+step.Method, step.Type)
		}
		for _, rollback := range service.Rollbacks() {
			// A rollback's parameters are its step's. The method can come from an embedded type of another package.
			if fn, ok := typed.Method(l.pass.Pkg, service.Spec.Name.Name, rollback.Method).(*types.Func); ok && fn.Signature().Results().Len() == 2 {
				pos := fn.Pos()
				if !l.isInSource(pos) {
					pos = service.Spec.Name.Pos()
				}
				l.checkPayload(pos, "the result of rollback "+rollback.Method, fn.Signature().Results().At(0).Type())
			}
		}
	}
	for _, workflow := range l.decls.Workflows {
		l.checkSignature("workflow "+workflow.Decl.Name.Name, workflow.Decl.Type)
		if state := l.stateType(workflow); state != nil {
			l.checkPayload(workflow.Decl.Name.Pos(), "the state of workflow "+workflow.Decl.Name.Name, state)
		}
	}
}

// replyType returns the type of a call's reply, as its generated On function has it. It returns nil for a plain event.
func (l *lossChecker) replyType(event *scan.Event) types.Type {
	on := typed.GeneratedFunc(l.pass.Fset, l.pass.Pkg, event.Prefix.On())
	if on == nil {
		return nil
	}
	params := on.Signature().Params()
	if f, ok := params.At(params.Len() - 1).Type().(*types.Signature); ok && f.Results().Len() == 2 {
		return f.Results().At(0).Type()
	}
	return nil
}

// checkSignature examines the parameters and the result of a step or a workflow.
func (l *lossChecker) checkSignature(subject string, signature *ast.FuncType) {
	check := func(role string, fields *ast.FieldList) {
		if fields == nil {
			return
		}
		for _, field := range fields.List {
			// The interfaces are the context, the dependencies and the error, or else any, whose type says nothing.
			if t := l.info.TypeOf(field.Type); t != nil && !types.IsInterface(t) {
				l.checkPayload(field.Pos(), role+" of "+subject, t)
			}
		}
	}
	check("a parameter", signature.Params)
	check("the result", signature.Results)
}

// checkPayload leaves certain losses to the generator, which refuses them. A protobuf message that is a whole payload
// is not stored with encoding/json.
func (l *lossChecker) checkPayload(use token.Pos, subject string, t types.Type) {
	if dataloss.IsProtobufMessage(t) {
		return
	}
	for finding := range l.finder.Find(t) {
		if !finding.Certain {
			l.reportLoss(use, subject, finding)
		}
	}
}

// checkStored examines a value that the generator never sees.
func (l *lossChecker) checkStored(use token.Pos, subject string, t types.Type) {
	if l.isRegisteredMessage(t) {
		return
	}
	for finding := range l.finder.Find(t) {
		l.reportLoss(use, subject, finding)
	}
}

// checkCall examines what a call hands over to be stored.
func (l *lossChecker) checkCall(call *ast.CallExpr) {
	fn, ok := l.callee(call).(*types.Func)
	if !ok || len(call.Args) != fn.Signature().Params().Len() && !fn.Signature().Variadic() {
		return // its arguments are the results of another call
	}
	if s, ok := l.selectCaseOf(call); ok && s.isCall() {
		l.followReturns(l.bodyOf(s.function), s.signature)
	}
	subject := "the value of " + spell(fn)
	switch name := typed.Runtime(fn); {
	case name == "SideEffect", typed.Qualified(fn) == mysqlOnce:
		f := call.Args[len(call.Args)-1]
		if signature, ok := l.info.TypeOf(f).Underlying().(*types.Signature); ok {
			l.checkStored(call.Pos(), subject, signature.Results().At(0).Type())
			l.followReturns(l.bodyOf(f), signature)
		}
	case name == "Publish", name == "Checkpoint":
		value := call.Args[len(call.Args)-1]
		// An interface is stored as what it holds, which is unknown here. An error, though, seldom has exported fields.
		switch t := l.info.TypeOf(value); {
		case typed.IsError(t):
			l.reportOnce(value.Pos(), checkLossy, "%s may lose data: most errors are stored as {}; pass its text", subject)
		case !types.IsInterface(t):
			l.checkStored(call.Pos(), subject, t)
		}
		// A published value is read as JSON, so it does not matter which Go types its parts would come back as.
		l.follow(value, flow{staysJSON: name == "Publish"})
	case l.isOrStart(fn):
		l.follow(call.Args[0], flow{}.into(fn.Signature().Params().At(0).Type()))
	case l.isGeneratedCall(fn):
		params := fn.Signature().Params()
		for i := 1; i < min(params.Len(), len(call.Args)); i++ {
			if t := params.At(i).Type(); !fn.Signature().Variadic() || i < params.Len()-1 { // the variadic ones are options
				l.follow(call.Args[i], flow{}.into(t))
			}
		}
	}
}

// isOrStart reports whether fn is a generated OrStart function that takes an input.
func (l *lossChecker) isOrStart(fn *types.Func) bool {
	signature := fn.Signature()
	isOption := signature.Results().Len() == 1 && gotype.IsNamed(signature.Results().At(0).Type(), model.RuntimePath, "SendOption")
	return isOption && signature.Params().Len() == 1 && typed.IsGenerated(l.pass.Fset, fn.Pos())
}

const mysqlOnce = "github.com/sagagen/saga/store/mysql.Once"

// reportLoss reports each cause once. It does so at the cause if this package declares that, or else at the last field
// on the way there that this package declares, or else where the type is used.
func (l *lossChecker) reportLoss(use token.Pos, subject string, finding dataloss.Finding) {
	pos := use
	for _, obj := range finding.Trail {
		if l.isInSource(obj.Pos()) {
			pos = obj.Pos()
		}
	}
	if len(finding.Trail) > 0 {
		cause := finding.Trail[len(finding.Trail)-1]
		if l.causes[cause] {
			return
		}
		l.causes[cause] = true
	}
	verdict := "may lose data"
	if finding.Certain {
		verdict = "cannot be stored as JSON"
	}
	l.reportOnce(pos, checkLossy, "%s %s: %s", subject, verdict, finding.Message)
}

// isInSource reports whether a position is in one of the files where this package's waivers are read.
func (l *lossChecker) isInSource(pos token.Pos) bool {
	return slices.ContainsFunc(l.files, func(f *ast.File) bool { return f.FileStart <= pos && pos < f.FileEnd })
}
