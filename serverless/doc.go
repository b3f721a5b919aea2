// Package serverless runs CNCF Serverless Workflow definitions, versions 0.7 to 0.9, on the workers that run workflows
// written in Go.
//
// Load reads and checks the files, and Definitions.Register adds them to a worker, each as the workflow that its id
// names. From there on they are started, followed and cancelled with a runtime.Client like any other, and
// runtime.Instance.States tells what each state was given and gave. An instance keeps the definition that it started with.
//
// The package is an interpreter: the runtime records each state, function call and wait in the instance's history.
// Beside that it uses the store itself to route events. It keeps subscriptions there, which say which instance waits for
// which event, and a Router puts events straight into instances' inboxes. It must not know which database the store is.
package serverless
