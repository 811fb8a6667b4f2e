gpuward_library(top
  SOURCES canvas.cc charts.cc columns.cc detail_text.cc detail_view.cc dialogs.cc fleet_view.cc
          frame.cc gpu_pane.cc graph_pane.cc history.cc history_document.cc keys.cc node_view.cc
          process_pane.cc rows.cc signalling.cc
  PRECOMPILE cli/top/panes.h
  USES cli)

gpuward_program(gpuward-top
  SOURCES display.cc fleet_feed.cc inbox.cc local_feed.cc main.cc rescue.cc
  USES top fleet_client ${NCURSESW} ${TINFO})

gpuward_test(top canvas_test.cc frame_test.cc history_test.cc signalling_test.cc)
