// Package fleet is the fault simulation of groups, waves and freezes: several routes, each on a load balancer of
// its own, through kills, lost wakes, a failing table and load balancers that are down.
//
// Its oracle goes by the simulator's weights, by what it did itself and by what the stack has said. It never reads
// a route's state.
package fleet
