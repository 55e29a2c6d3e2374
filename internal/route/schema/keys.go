package schema

import "canarysync/internal/route"

// key is what an editor shows and checks for one key, beyond its Go type.
type key struct {
	about     string
	fallback  any
	choices   []string
	low, high int
	// orNumber marks text that is usually written without quotes.
	orNumber bool
	// orZero marks a number that is either 0, for off, or at least low.
	orZero bool
}

// keys is indexed by the name of the Go type, then by key.
var keys = map[string]map[string]key{
	"File": {
		"version": {about: "The version of the file format.", low: route.Version, high: route.Version},
		"routes":  {about: "The routes. Each ties one Consul service to its load balancers."},
	},
	"Route": {
		"name":           {about: "Letters, digits, -, _ and ., up to 64."},
		"consul":         {about: "Which instances the route follows."},
		"green_weight":   {about: "Percent of traffic for green. With rollout, only the starting weight.", fallback: 0, high: 100},
		"weight_from":    {about: "Reads green's weight from Consul."},
		"load_balancers": {about: "One or more load balancers, which share the route's weight."},
		"safety":         {about: "Tunes the safety rules."},
		"tags":           {about: "Tags for all that the route creates."},
		"rollout":        {about: "The steps and checks of a release."},
		"notify":         {about: "Where notifications go."},
	},
	"Consul": {
		"service":       {about: "The application's service name."},
		"datacenters":   {about: "The datacenters whose instances are joined. The agent's, unless given."},
		"namespace":     {about: "The Consul Enterprise namespace."},
		"partition":     {about: "The Consul Enterprise admin partition."},
		"peer":          {about: "The cluster peer from which the service is imported."},
		"filter":        {about: "A Consul filter expression over the application's instances."},
		"green":         {about: "Narrows green, which is otherwise every instance not in blue."},
		"blue":          {about: "Feeds blue from Consul. {} is every instance not in green. Without it, blue's members are never touched."},
		"version_meta":  {about: "The meta key that names an instance's version. The sides follow its values, unless green or blue chooses them."},
		"service_kind":  {about: "Makes the instances of a gateway of this kind the targets.", choices: append([]string{""}, route.ServiceKinds...)},
		"gateway":       {about: "The gateway's service name. The kind's name, unless given."},
		"address":       {about: "auto, service, node, node_name, tagged:KEY, meta:KEY or node_meta:KEY.", fallback: "auto"},
		"port":          {about: "One port for all targets, instead of each instance's own.", low: 1, high: 65535},
		"allow_warning": {about: "Whether an instance with a warning stays in.", fallback: true},
	},
	"Selector": {
		"service": {about: "Another service name for this side."},
		"tags":    {about: "Tags that an instance must all have."},
		"meta":    {about: "Service meta that an instance must all have."},
		"filter":  {about: "A Consul filter expression that an instance must match."},
	},
	"WeightFrom": {
		"meta": {about: "A meta key of green's instances. The lowest value counts."},
		"kv":   {about: "A path in Consul's KV store."},
	},
	"Safety": {
		"min_healthy":     {about: "Healthy targets that a side needs to gain weight, and keeps while it has traffic.", fallback: 1, low: 1, high: route.MaxMinHealthy},
		"panic_threshold": {about: "Above this percent of critical instances, targets that the load balancer calls healthy stay.", fallback: 50, high: 100},
		"settle":          {about: "How long a side keeps its targets after losing its traffic.", fallback: "120s"},
		"failover":        {about: "Whether a dead side hands its traffic to the other.", fallback: true},
		"max_load":        {about: "The most load that a release gives a target, as a multiple of the load before it: 1 or more, or 0 for no limit.", fallback: 4, low: 1, orZero: true},
	},
	"LoadBalancer": {
		"type":                   {about: "The kind of load balancer, which decides the other keys."},
		"name":                   {about: "What messages call it. Its type and its name in the cloud, unless given."},
		"datacenters":            {about: "Its own Consul datacenters, instead of the route's."},
		"role_arn":               {about: "A role to assume, for a load balancer in another account."},
		"listener_arn":           {about: "The listener, which gives the region too."},
		"listener_rule_arn":      {about: "An existing rule, or default. Only its forward action is changed."},
		"listener_rule_priority": {about: "The priority of a new rule; the lowest matches first.", fallback: 1, low: 1, high: 50000},
		"hosts":                  {about: "Host names that a new rule matches."},
		"paths":                  {about: "Path patterns that a new rule matches."},
		"headers":                {about: "Headers that a new rule matches, each with its values."},
		"enable_stickiness":      {about: "Keeps a client on one side: by cookie on an alb, by source IP on an nlb.", fallback: false},
		"stickiness_duration":    {about: "How long the cookie lasts, from 1s to 168h.", fallback: "600s"},
		"preview":                {about: "A second rule, by which a header reaches the new side whatever its weight."},

		"blue_target_group_arn":  {about: "An existing group for blue. On a gwlb, the listener's empty placeholder."},
		"green_target_group_arn": {about: "An existing group for green. One is created, unless given."},
		"vpc_id":                 {about: "The VPC of created groups. The load balancer's, unless given."},
		"protocol":               {about: "The protocol of created groups. HTTP on an alb and the listener's on an nlb, unless given."},
		"protocol_version":       {about: "The HTTP version of created groups.", fallback: "HTTP1"},
		"target_type":            {about: "What the targets of created groups are.", fallback: "ip"},
		"ip_address_type":        {about: "The address family of created groups.", fallback: "ipv4"},

		"enable_health_check":              {about: "AWS refuses false for IP and instance targets.", fallback: true},
		"health_check_path":                {about: "The path of an HTTP or HTTPS check.", fallback: "/health"},
		"health_check_matcher":             {about: "The status codes of a healthy answer: 200, 200,204 or 200-299.", fallback: "200", orNumber: true},
		"health_check_protocol":            {about: "The check's protocol. The group's on an alb and TCP elsewhere, unless given."},
		"health_check_port":                {about: "A port, or traffic-port. 80 on a gwlb and traffic-port elsewhere, unless given.", orNumber: true},
		"health_check_interval":            {about: "The time between checks, from 5s to 300s. 10s on a gwlb and 30s elsewhere, unless given."},
		"health_check_timeout":             {about: "How long a check waits, from 2s to 120s. 10s on an nlb and 5s elsewhere, unless given."},
		"health_check_healthy_threshold":   {about: "Passes in a row that make a target healthy again.", fallback: 5, low: 2, high: 10},
		"health_check_unhealthy_threshold": {about: "Failures in a row that make a target unhealthy.", fallback: 2, low: 2, high: 10},

		"deregistration_delay": {about: "How long a removed target drains, up to 1h.", fallback: "300s"},
		"slow_start":           {about: "How long a new target's share ramps up: 0, or 30s to 900s.", fallback: 0},
		"proxy_protocol":       {about: "Sends PROXY protocol v2 to targets.", fallback: false},
		"preserve_client_ip":   {about: "Whether targets see the client's address. On for UDP and for instance targets, unless given."},
		"stickiness_type":      {about: "Keeps flows on one appliance by 3-tuple or 2-tuple. Without it, by 5-tuple."},
		"target_failover":      {about: "Whether the flows of a removed or unhealthy appliance move.", fallback: "no_rebalance"},
		"attributes":           {about: "Other target group attributes, by their names in AWS."},

		"lb_tags":           {about: "Tags for the load balancer alone."},
		"target_group_tags": {about: "Tags for the route's groups, which win over the route's tags."},
		"blue_tags":         {about: "Tags for blue's group, which win over all others."},
		"green_tags":        {about: "Tags for green's group, which win over all others."},

		"project":                    {about: "The ID of the Google Cloud project."},
		"workload_identity_provider": {about: "The provider that trusts the function's role: projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/PROVIDER."},
		"service_account":            {about: "A service account to act as. Without it, the role itself needs the rights."},
		"url_map":                    {about: "The global URL map that holds the weights. Without it there are none."},
		"path_matcher":               {about: "The path matcher whose default action holds the weights, instead of the map's."},
		"route_rule_priority":        {about: "The route rule of path_matcher that holds the weights, instead of its default action.", high: 1<<31 - 1},
		"blue_backend_service":       {about: "Blue's existing global backend service."},
		"green_backend_service":      {about: "Green's existing global backend service. Without url_map, the only one."},
		"blue_endpoint_groups":       {about: "The endpoint groups for blue's instances, each as zones/ZONE/networkEndpointGroups/NAME."},
		"green_endpoint_groups":      {about: "The endpoint groups for green's instances, each as zones/ZONE/networkEndpointGroups/NAME."},
		"forwarding_rule":            {about: "A global forwarding rule, created if it is absent."},

		"load_balancer_id":   {about: "The resource ID of an Azure Standard Load Balancer."},
		"backend_pool":       {about: "The name of an existing IP-based backend pool."},
		"virtual_network_id": {about: "The virtual network of new entries. Needed only where the pool names none."},
		"tenant_id":          {about: "The tenant of the Entra application that trusts the function's role."},
		"client_id":          {about: "The client ID of the Entra application that trusts the function's role."},
	},
	"ForwardingRule": {
		"name":                  {about: "The rule's name. An existing rule of this name is taken over."},
		"target":                {about: "A target proxy, such as global/targetHttpsProxies/NAME. The only key that can change."},
		"description":           {about: "The rule's description."},
		"ip_address":            {about: "An IP address, or a reserved global address's name or link. Ephemeral, unless given."},
		"ip_protocol":           {about: "A target proxy takes only TCP.", fallback: "TCP", choices: []string{"TCP"}},
		"ip_version":            {about: "The family of an ephemeral address.", fallback: "IPV4", choices: route.GoogleIPVersions},
		"load_balancing_scheme": {about: "That of green's backend service, unless given.", choices: route.GoogleSchemes},
		"network":               {about: "The network of an internal rule."},
		"port_range":            {about: "One port, as 443 or 443-443.", orNumber: true},
	},
	"Preview": {
		"header":                 {about: "The header's name."},
		"value":                  {about: "The header's value.", orNumber: true},
		"listener_rule_priority": {about: "A free priority, lower than the main rule's.", low: 1, high: 50000},
	},
	"Rollout": {
		"steps":    {about: "The new side's weights, rising. A last step under 100 is followed by 100."},
		"deadline": {about: "The longest that a step waits for health, evidence or approval before it aborts.", fallback: "1h"},
		"checks":   {about: "What judges the new side, beside target health."},
		"auto":     {about: "Starts a release when a new version appears.", fallback: false},
	},
	"Step": {
		"weight":  {about: "Percent of traffic for the new side.", low: 1, high: 100},
		"hold":    {about: "How long the step lasts at least.", fallback: 0},
		"approve": {about: "Waits for a person after this step's hold.", fallback: false},
	},
	"Check": {
		"type":         {about: "The kind of check, which decides the other keys."},
		"name":         {about: "What messages call it."},
		"max_percent":  {about: "The highest error rate, in percent.", fallback: 1, high: 100},
		"max_ratio":    {about: "How many times the old side's error rate is tolerated.", fallback: 1},
		"percentile":   {about: "The percentile of response time that is judged.", fallback: 99, low: 1, high: 100},
		"names":        {about: "CloudWatch alarms, none of which may fire."},
		"url":          {about: "The Prometheus server."},
		"query":        {about: "A query that gives one number."},
		"token_secret": {about: "The Secrets Manager secret that holds a bearer token."},
		"max":          {about: "The highest value that passes: a number, or a duration such as 500ms."},
		"min":          {about: "The lowest value that passes."},
	},
	"Notify": {
		"type":           {about: "The kind of destination, which decides the other keys."},
		"topic_arn":      {about: "The SNS topic."},
		"url":            {about: "The webhook's URL, if it is no secret."},
		"url_secret":     {about: "The Secrets Manager secret that holds the URL."},
		"signing_secret": {about: "The Secrets Manager secret that holds the key with which requests are signed."},
		"urls":           {about: "Every member of the Alertmanager cluster."},
	},
}
