# What is installed beside the programs. The units and hooks name /usr/local/bin.
install(DIRECTORY systemd/ DESTINATION lib/systemd/system)
install(DIRECTORY slurm sysv torque DESTINATION share/gpuward USE_SOURCE_PERMISSIONS)
install(FILES config.yaml DESTINATION share/gpuward)
install(FILES ../LICENSE RENAME copyright DESTINATION share/doc/gpuward)
install(FILES ../README.md DESTINATION share/doc/gpuward)
install(DIRECTORY ../docs DESTINATION share/doc/gpuward)
install(PROGRAMS ../scripts/hardware-check DESTINATION share/gpuward)
