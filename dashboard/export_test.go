package dashboard

// Route is what tests know of a route.
type Route struct {
	Method, Path string
	Parameters   []string
}

// Routes returns all routes, so that a new one is tested without being named.
func Routes() (all []Route) {
	for _, r := range routes {
		all = append(all, Route{r.method, r.path, r.parameters})
	}
	return all
}

// OpenAPI is the API's document.
var OpenAPI = openAPI

// Requests has one of each type that a request's body is decoded into.
var Requests = []any{reasonRequest{}, startRequest{}, sendRequest{}, callRequest{}, skipRequest{}, restartRequest{}, deleteRequest{}, moveRequest{},
	orderRequest{}, stepRequest{}, reindexRequest{}, selectionRequest{}, jobRequest{},
	claimRequest{}, heartbeatRequest{}, completeRequest{}, failRequest{}, releaseRequest{}}

// Operations returns the names of the actions that pages offer for instances.
func Operations() (names []string) {
	for _, o := range operations {
		names = append(names, o.Name)
	}
	return names
}
