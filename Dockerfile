FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    e2e/build-static /out

# e2e/build-image stands a directory in for the stage above, and runs only this one.
FROM scratch
COPY --from=build /out/ /usr/local/bin/
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 2181 2888 8080
ENTRYPOINT ["paddock"]
CMD ["--help"]
