// Part of a stand-in for NVIDIA's driver, for tests with no GPU: CUDA graphs, each of which must be
// a chain of kernels.
//
// A `Node` is one kernel launch, which `node_from` makes from its parameters and `push_node` puts
// on a stream. `ENTER()` returns an error if the test has asked for this call to fail. `ACCEPT`
// defines a function that does nothing. `fault` is the error that has stopped the GPU, or 0. A
// function declares only the leading parameters that it uses.

#include "driver.h"

#include <stdlib.h>

enum { GRAPH_NODES = 64 };

// A `CUDA_KERNEL_NODE_PARAMS`.
typedef struct {
  void *function;
  int sizes[7];
  void **parameters;
} Description;

// A graph is a chain, and its own executable form.
typedef struct {
  Node nodes[GRAPH_NODES];
  size_t length, edges;
} Graph;

// A test can tell from these what became of graphs.
atomic_size_t live_graphs, longest_graph_launched;

int cuGraphCreate(Graph **made) {
  ENTER();
  live_graphs++;
  *made = calloc(1, sizeof **made);
  return SUCCESS;
}

int cuGraphAddKernelNode_v2(Node **made, Graph *graph, Node *const *after, size_t count) {
  ENTER();
  if (graph->length == GRAPH_NODES || count > 1 ||
      (count && *after != &graph->nodes[graph->length - 1]))
    return INVALID_VALUE;
  graph->edges += count;
  *made = &graph->nodes[graph->length++];
  return SUCCESS;
}

int cuGraphAddDependencies_v2(Graph *graph, Node *const *from, Node *const *to) {
  ENTER();
  graph->edges++;
  return *from + 1 == *to ? SUCCESS : INVALID_VALUE;
}

int cuGraphInstantiateWithFlags(Graph **made, Graph *graph) {
  ENTER();
  if (graph->edges + 1 != graph->length)
    abort();
  *made = graph;
  return SUCCESS;
}

int cuGraphExecKernelNodeSetParams_v2(Graph *graph, Node *node, const Description *description) {
  ENTER();
  *node = node_from(description->function, description->sizes[3], description->parameters);
  return SUCCESS;
}

int cuGraphLaunch(const Graph *graph, Stream *stream) {
  ENTER();
  if (graph->length > longest_graph_launched)
    longest_graph_launched = graph->length;
  for (size_t i = 0; i < graph->length; i++)
    push_node(stream, graph->nodes[i]);
  return fault;
}

int cuGraphDestroy(Graph *graph) {
  ENTER();
  live_graphs--;
  free(graph);
  return SUCCESS;
}

ACCEPT(cuGraphExecDestroy)
