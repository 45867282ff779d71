#!/usr/bin/perl
# usage: openapi_client.pl DOCUMENT SERVER
# Debian's OpenAPI::Client, which knows the API only from its document, and refuses a document that is not valid.
# For each line of JSON with an operation, its parameters and a token, it prints a line with the status, the body,
# and the ways in which the answer departs from the document.
use Mojo::Base -strict;
use Mojo::JSON qw(decode_json encode_json);
use OpenAPI::Client;

my ($document, $server) = @ARGV;
my $client = OpenAPI::Client->new($document, coerce => {});
$client->base_url(Mojo::URL->new($server)->path($client->base_url->path));
$client->ua->inactivity_timeout(120);
my %routes = map { $_->{operation_id} => [@$_{qw(method path)}] } $client->validator->routes->each;
my $token;
$client->on(after_build_tx => sub { $_[1]->req->headers->authorization("Bearer $token") if $token });

$| = 1;
while (my $line = <STDIN>) {
    my $call = decode_json($line);
    $token = $call->{token};
    my $answer = $client->call($call->{operation}, $call->{parameters})->res;
    my $route = [@{$routes{$call->{operation}}}, $answer->code // 0];
    my $body = sub { {exists => 1, value => $answer->json, content_type => $answer->headers->content_type} };
    my @faults = $client->validator->parameters_for_response($route)
        ? $client->validator->validate_response($route, {body => $body})
        : 'the document does not have this status';
    say encode_json({status => 0 + $route->[2], body => $answer->text, faults => [map {"$_"} @faults]});
}
