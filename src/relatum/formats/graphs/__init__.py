"""Graphs: files of edges and of nodes, RDF, and the layouts of other tools."""
