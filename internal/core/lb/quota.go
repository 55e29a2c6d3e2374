package lb

// Quota is how much of one of a cloud's limits is in use.
type Quota struct {
	// Name is the cloud's name for the limit, such as rules-per-application-load-balancer.
	Name  string
	Used  int
	Limit int
}
