gpuward_library(model
  SOURCES allocation.cc catalogue.cc dcgm.cc node.cc selector.cc topology.cc xid.cc
  USES fmt::fmt)

gpuward_test(model allocation_test.cc catalogue_test.cc node_test.cc selector_test.cc
                   topology_test.cc)
