# The same image as scripts/image makes with no container engine:
#   podman build -t localhost/gpuward:0.1.0 .
FROM debian:12 AS build
COPY . /src
RUN /src/scripts/image --tree /tree

FROM scratch
COPY --from=build /tree /
ENV PATH=/usr/local/bin
ENTRYPOINT ["gpuward"]
CMD ["agent"]
