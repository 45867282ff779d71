Name:           resv
Version:        0.2.0
Release:        1%{?dist}
Summary:        Reservations across Slurm and PBS servers
License:        MIT
Source0:        resv-%{version}.tar.gz
BuildRequires:  gcc make cmake lowdown systemd-rpm-macros libuv-devel zeromq-devel protobuf-c-devel protobuf-c-compiler
BuildRequires:  lmdb-devel json-c-devel croaring-devel uthash-devel libical-devel openssl-devel expat-devel
BuildRequires:  libnghttp2-devel libmicrohttpd-devel libicu-devel inih-devel munge-devel libcurl-devel >= 7.86
Requires:       tzdata
Suggests:       munge
Requires(pre):  shadow-utils

%description
One daemon beside each server books all shards of a reservation, or none.

%prep
%autosetup

%build
cmake -S . -B build -DCMAKE_INSTALL_PREFIX=%{_prefix}
cmake --build build %{?_smp_mflags} --target man

%install
DESTDIR=%{buildroot} cmake --install build
mv %{buildroot}%{_datadir}/zsh/vendor-completions %{buildroot}%{_datadir}/zsh/site-functions

%pre
getent passwd resv >/dev/null || useradd --system --user-group --home-dir /var/lib/resv --shell /sbin/nologin resv

%preun
%systemd_preun resvd.service

%postun
%systemd_postun_with_restart resvd.service

%files
%{_bindir}/resv
%{_bindir}/resvd
%{_prefix}/lib/systemd/system/resvd.service
%{_prefix}/lib/sysusers.d/resv.conf
%{_datadir}/bash-completion/completions/resv
%{_datadir}/zsh/site-functions/_resv
%{_datadir}/resv
%{_datadir}/doc/resv
%{_mandir}/man*/resv*
