Name: gpuward
Version: @VERSION@
Release: 1
Summary: Watches, controls and hands out NVIDIA, AMD and Intel GPUs
License: Apache-2.0
Requires: glibc >= @GLIBC@
# Or it would claim to provide libssl, and NVIDIA's libnvidia-ml.
AutoReqProv: no

# As it is, in a form that rpm 4.11 reads.
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

%description
An agent that serves a node's readings to people, scripts and Prometheus,
with a command line, a Kubernetes device plugin and a server for a fleet.

%install
cp -a %{payload}/. %{buildroot}
mv %{buildroot}/usr/lib/pkgconfig %{buildroot}/usr/share

%post
ldconfig
if [ "$1" = 1 ]; then /usr/lib/gpuward/services installed; else /usr/lib/gpuward/services upgraded; fi

%preun
[ "$1" != 0 ] || /usr/lib/gpuward/services removing

%postun
ldconfig

%files
%defattr(-,root,root,-)
%dir /etc/gpuward
%config(noreplace) /etc/gpuward/config.yaml
/usr/bin/*
/usr/include/gpuward
/usr/lib/cmake/gpuward
/usr/lib/gpuward
/usr/lib/libgpuward.so*
/usr/lib/systemd/system/*
/usr/share/bash-completion/completions/*
/usr/share/doc/gpuward
/usr/share/fish/vendor_completions.d/*
/usr/share/gpuward
/usr/share/man/man1/*
/usr/share/pkgconfig/*
/usr/share/zsh/site-functions/*
