package load

import (
	"strings"

	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

// include reads the file that a string names. It returns nil if it cannot.
func (l *loader) include(n *source.Node) *source.Node {
	name := resourceName(l.dir, n.Text)
	if scheme, _, ok := strings.Cut(name, "://"); ok && scheme != "file" {
		l.problem(n.Position, "cannot include %s: loading never uses the network, so save it beside the definition", n.Text)
		return nil
	}
	path, err := source.Locate(l.dir, name)
	if err != nil {
		l.problem(n.Position, "cannot include %s: %v", n.Text, err)
		return nil
	}
	data, problem := source.ReadFile(path)
	if problem != nil {
		l.problem(n.Position, "cannot include %s: %s", n.Text, problem.Message)
		return nil
	}
	root, problem := source.Parse(path, data)
	if problem != nil {
		l.report(problem)
		return nil
	}
	l.noteLookalikes(root)
	return root
}

// section returns a top-level value, from its own file if it names one. That file has it under the same key, or bare.
func (l *loader) section(o *object, key, section string) *source.Node {
	n := o.get(key)
	if n == nil || n.Kind != source.String {
		return n
	}
	root := l.include(n)
	if inner := root.Get(key); inner != nil {
		return inner
	}
	l.unread[section] = root == nil
	return root
}

func (l *loader) sectionList(o *object, key, section string) []*source.Node {
	n := l.section(o, key, section)
	if l.is(n, source.List, key) {
		return n.Items
	}
	l.unread[section] = l.unread[section] || n != nil
	return nil
}

func (l *loader) declare(o *object, key, section string) []*object {
	return l.named(l.sectionList(o, key, section), section)
}

func (l *loader) constants(o *object) {
	l.declared["constant"] = map[string]source.Position{}
	if n := l.section(o, "constants", "constant"); l.is(n, source.Object, "constants") {
		l.wf.Constants.V = n.Value(l.report)
		for _, f := range n.Fields {
			l.declared["constant"][f.Key] = f.Position
		}
	}
}

func (l *loader) secrets(o *object) {
	l.declared["secret"] = map[string]source.Position{}
	for _, n := range l.sectionList(o, "secrets", "secret") {
		if l.is(n, source.String, "the name of a secret") {
			l.declared["secret"][n.Text] = n.Position
			l.wf.Secrets = append(l.wf.Secrets, model.Secret{Name: n.Text, At: n.Position})
		}
	}
}
